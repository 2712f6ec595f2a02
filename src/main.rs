//! The `tidegauge` binary: the application, and the only place that names its sources.

fn main() -> std::process::ExitCode {
    let mut app = tidegauge::App::default();
    tidegauge_builtin::register(&mut app);
    #[cfg(feature = "grpc")]
    tidegauge_grpc::register(&mut app);
    #[cfg(feature = "kafka")]
    tidegauge_kafka::register(&mut app);
    #[cfg(feature = "mysql")]
    tidegauge_mysql::register(&mut app);
    #[cfg(feature = "nats")]
    tidegauge_nats::register(&mut app);
    #[cfg(feature = "postgres")]
    tidegauge_postgres::register(&mut app);
    #[cfg(feature = "rabbitmq")]
    tidegauge_rabbitmq::register(&mut app);
    #[cfg(feature = "sqs")]
    tidegauge_sqs::register(&mut app);
    app.run()
}
