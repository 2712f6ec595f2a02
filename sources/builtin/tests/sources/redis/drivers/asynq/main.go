// Asynq for the tests: asynq-jobs PORT fill|work|count|pause|resume|interrupt.
package main

import (
	"context"
	"encoding/json"
	"log"
	"os"
	"time"

	"github.com/hibiken/asynq"
	"github.com/redis/go-redis/v9"
)

const queue = "mail"

func main() {
	client := redis.NewClient(&redis.Options{Addr: "127.0.0.1:" + os.Args[1]})
	inspector := asynq.NewInspectorFromRedisClient(client)
	switch os.Args[2] {
	case "fill":
		for _, seconds := range []time.Duration{0, 0, 0, 0, 0, 2, 3000} {
			enqueue(client, seconds*time.Second)
		}
	case "work":
		startWorker(client, 2)
		select {}
	case "count":
		count(inspector)
	case "pause":
		check(inspector.PauseQueue(queue))
	case "resume":
		check(inspector.UnpauseQueue(queue))
	case "interrupt":
		interrupt(client, inspector)
	}
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func enqueue(client *redis.Client, delay time.Duration) {
	task := asynq.NewTask("hold", nil)
	_, err := asynq.NewClientFromRedisClient(client).Enqueue(task, asynq.Queue(queue), asynq.ProcessIn(delay))
	check(err)
}

// Each task runs until the key `release` exists.
func startWorker(client *redis.Client, concurrency int) *asynq.Server {
	server := asynq.NewServerFromRedisClient(client, asynq.Config{
		Concurrency:              concurrency,
		Queues:                   map[string]int{queue: 1},
		DelayedTaskCheckInterval: 200 * time.Millisecond,
		ShutdownTimeout:          time.Millisecond,
	})
	check(server.Start(asynq.HandlerFunc(func(context.Context, *asynq.Task) error {
		for client.Exists(context.Background(), "release").Val() == 0 {
			time.Sleep(200 * time.Millisecond)
		}
		return nil
	})))
	return server
}

func count(inspector *asynq.Inspector) {
	info, err := inspector.GetQueueInfo(queue)
	check(err)
	scheduled, err := inspector.ListScheduledTasks(queue)
	check(err)
	waiting := info.Pending
	for _, task := range scheduled {
		if task.NextProcessAt.Before(time.Now()) {
			waiting++
		}
	}
	check(json.NewEncoder(os.Stdout).Encode(map[string]int{"waiting": waiting, "running": info.Active}))
}

// Of 50 tasks, a worker takes 40 and puts them back as it shuts down.
func interrupt(client *redis.Client, inspector *asynq.Inspector) {
	for range 50 {
		enqueue(client, 0)
	}
	server := startWorker(client, 40)
	for {
		info, err := inspector.GetQueueInfo(queue)
		check(err)
		if info.Active == 40 {
			break
		}
		time.Sleep(50 * time.Millisecond)
	}
	server.Shutdown()
}
