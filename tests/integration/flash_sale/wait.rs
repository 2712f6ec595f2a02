//! The example's first choice, `keepWaitUnder`.

use super::shop::{ARRIVALS_PER_POD_AND_SECOND, Shop, example};

#[tokio::test(flavor = "multi_thread")]
async fn tasks_that_wait_too_long_get_more_pods() {
    let ten_seconds_of_work = 10 * ARRIVALS_PER_POD_AND_SECOND as u32;
    let shop = Shop::open(ten_seconds_of_work).await;
    let _server = shop.serve(&example("config-wait.yaml")).await;
    shop.plane.apply_yaml(&example("hpa-wait.yaml")).await;
    shop.wait_for_more_than(6).await;
}
