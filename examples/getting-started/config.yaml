sources:
  shop:
    redis: {url: "redis://redis.shop:6379"}
metrics:
  waiting_jobs:
    source: shop
    redis: {length: jobs}
