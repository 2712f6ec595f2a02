# frozen_string_literal: true

# Sidekiq for the tests: sidekiq_jobs.rb PORT fill|work|count.

port, action = ARGV
ENV['REDIS_URL'] = "redis://127.0.0.1:#{port}"
require 'sidekiq/cli' if action == 'work'
require 'sidekiq'
require 'sidekiq/api'

# Runs until the test lets go.
class Hold
  include Sidekiq::Worker
  sidekiq_options queue: 'mail'

  def perform
    sleep 0.2 until Sidekiq.redis { |redis| redis.get('release') }
  end
end

case action
when 'fill'
  5.times { Hold.perform_async }
  [1, 3000].each { |seconds| Hold.perform_in(seconds) }
  Hold.set(queue: 'other').perform_in(1)
when 'work'
  Sidekiq::CLI.instance.parse(['--require', __FILE__, '--queue', 'mail', '--concurrency', '2'])
  $LOADED_FEATURES << File.expand_path(__FILE__)
  Sidekiq::CLI.instance.run
else
  queue = Sidekiq::Queue.new('mail')
  due = Sidekiq::ScheduledSet.new.select { |job| job.queue == 'mail' && job.at <= Time.now }
  running = Sidekiq::WorkSet.new.count { |_process, _thread, work| work['queue'] == 'mail' }
  oldest = (queue.map(&:enqueued_at) + due.map(&:at)).min
  puts JSON.generate(waiting: queue.size + due.size, running: running, oldest: oldest&.to_f)
end
