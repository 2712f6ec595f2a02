package shop;

import io.micrometer.core.instrument.Gauge;
import io.micrometer.core.instrument.binder.MeterBinder;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.context.annotation.Bean;
import org.springframework.core.task.TaskRejectedException;
import org.springframework.scheduling.concurrent.ThreadPoolTaskExecutor;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestParam;
import org.springframework.web.bind.annotation.RestController;

/** The service of the flash sale: a thread pool whose tasks wait, and two gauges. */
@SpringBootApplication(proxyBeanMethods = false)
public class CouponService {
  /** Runs one pod. */
  public static void main(String[] args) {
    SpringApplication.run(CouponService.class, args);
  }

  @Bean
  ThreadPoolTaskExecutor couponExecutor() {
    ThreadPoolTaskExecutor executor = new ThreadPoolTaskExecutor();
    executor.setCorePoolSize(50);
    executor.setMaxPoolSize(200);
    executor.setQueueCapacity(5000);
    return executor;
  }

  @Bean
  MeterBinder couponGauges(ThreadPoolTaskExecutor executor) {
    return registry -> {
      Gauge.builder("coupon.executor.queue.depth", executor::getQueueSize).register(registry);
      Gauge.builder("coupon.executor.active.threads", executor::getActiveCount).register(registry);
    };
  }

  @RestController
  static class Claims {
    private final ThreadPoolTaskExecutor executor;

    Claims(ThreadPoolTaskExecutor executor) {
      this.executor = executor;
    }

    /** Queues claims of half a second each, and returns for how many there was room. */
    @PostMapping("/claims")
    int claim(@RequestParam("count") int count) {
      for (int accepted = 0; accepted < count; accepted++) {
        try {
          executor.execute(Claims::waitForTheDatabase);
        } catch (TaskRejectedException full) {
          return accepted;
        }
      }
      return count;
    }

    private static void waitForTheDatabase() {
      try {
        Thread.sleep(500);
      } catch (InterruptedException shutdown) {
        Thread.currentThread().interrupt();
      }
    }
  }
}
