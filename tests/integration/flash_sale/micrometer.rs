//! A page in the form that Micrometer's Prometheus registry gives it.

/// Micrometer changed its Prometheus client in 1.13, and fleets in the middle of an upgrade run both.
#[derive(Clone, Copy)]
pub enum Client {
    /// A comma follows the last label, and every value is a Java double.
    Legacy,
    /// No such comma, and counts of observations are integers.
    Current,
}

pub fn page(client: Client, queue_depth: u32, submitted: f64) -> String {
    let (comma, count) = match client {
        Client::Legacy => (",", "48113.0"),
        Client::Current => ("", "48113"),
    };
    let application = r#"application="coupon-service""#;
    let request = r#"exception="None",method="POST",outcome="SUCCESS",status="200",uri="/coupons/{id}/claim""#;
    let (queue_depth, submitted) = (java_double(queue_depth.into()), java_double(submitted));
    format!(
        r#"# HELP coupon_executor_active_threads Workers that are busy
# TYPE coupon_executor_active_threads gauge
coupon_executor_active_threads{{{application}{comma}}} 200.0
# HELP coupon_executor_queue_depth{no_description}
# TYPE coupon_executor_queue_depth gauge
coupon_executor_queue_depth{{{application}{comma}}} {queue_depth}
# HELP coupon_executor_queue_depth_limit Room in the queue
# TYPE coupon_executor_queue_depth_limit gauge
coupon_executor_queue_depth_limit{{{application}{comma}}} 5000.0
# HELP coupon_executor_submitted_total Tasks handed to the pool
# TYPE coupon_executor_submitted_total counter
coupon_executor_submitted_total{{{application}{comma}}} {submitted}
# HELP executor_completed_tasks_total Tasks that have ended
# TYPE executor_completed_tasks_total counter
executor_completed_tasks_total{{{application},name="couponExecutor"{comma}}} {submitted}
# HELP http_server_requests_seconds{no_description}
# TYPE http_server_requests_seconds summary
http_server_requests_seconds{{{application},{request},quantile="0.99"{comma}}} NaN
http_server_requests_seconds_count{{{application},{request}{comma}}} {count}
http_server_requests_seconds_sum{{{application},{request}{comma}}} 5773.561204
# HELP jvm_memory_max_bytes Limit of each memory pool
# TYPE jvm_memory_max_bytes gauge
jvm_memory_max_bytes{{{application},area="heap",id="G1 Eden Space"{comma}}} -1.0
jvm_memory_max_bytes{{{application},area="nonheap",id="CodeHeap 'non-nmethods'"{comma}}} 5836800.0
jvm_memory_max_bytes{{{application},area="heap",id="G1 Old Gen"{comma}}} 8.05306368E8
# HELP process_cpu_usage The "recent" share of CPU
# TYPE process_cpu_usage gauge
process_cpu_usage{{{application}{comma}}} 9.7E-4
"#,
        no_description = "  ",
    )
}

/// Java turns to an exponent at ten million.
fn java_double(value: f64) -> String {
    if value < 1e7 { format!("{value:?}") } else { format!("{value:E}") }
}
