<?php

// Laravel's queue for the tests: laravel_jobs.php PORT fill|work|count.

foreach (['Queue', 'Redis', 'Events'] as $package) {
    require_once "Illuminate/$package/autoload.php";
}

[, $port, $action] = $argv;
$container = new Illuminate\Container\Container();
$server = ['options' => ['prefix' => getenv('PREFIX')], 'default' => ['host' => '127.0.0.1', 'port' => $port]];
$redis = new Illuminate\Redis\RedisManager($container, 'phpredis', $server);
$queue = new Illuminate\Queue\RedisQueue($redis, 'mail', 'default', 3000);
$queue->setContainer($container);

if ($action === 'fill') {
    foreach ([0, 0, 0, 0, 0, 1, 3000] as $seconds) {
        $seconds ? $queue->later($seconds, 'hold') : $queue->push('hold');
    }
} elseif ($action === 'work') {
    $plain = new Redis();
    $plain->connect('127.0.0.1', (int) $port);
    while ($job = $queue->pop()) {
        while (!$plain->exists('release')) {
            usleep(200000);
        }
        $job->delete();
    }
} else {
    // Laravel has one count, which includes the job that is not due.
    echo json_encode(['backlog' => $queue->size() - 1]);
}
