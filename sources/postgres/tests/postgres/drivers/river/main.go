// Command river-jobs leaves the jobs that libraries.rs expects in the database at the URL that it is given.
package main

import (
	"context"
	"log"
	"os"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/rivermigrate"
)

type mail struct{ Holds bool }

func (mail) Kind() string { return "mail" }

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func main() {
	ctx := context.Background()
	driver := riverpgxv5.New(must(pgxpool.New(ctx, os.Args[1])))
	must(must(rivermigrate.New(driver, nil)).Migrate(ctx, rivermigrate.DirectionUp, nil))

	started := make(chan struct{})
	workers := river.NewWorkers()
	river.AddWorker(workers, river.WorkFunc(func(_ context.Context, job *river.Job[mail]) error {
		if job.Args.Holds {
			started <- struct{}{}
			time.Sleep(time.Hour)
		}
		return nil
	}))
	queues := map[string]river.QueueConfig{"mail": {MaxWorkers: 2}, "paused": {MaxWorkers: 1}, "idle": {MaxWorkers: 1}}
	client := must(river.NewClient(driver, &river.Config{Queues: queues, Workers: workers}))
	insert := func(holds bool, options river.InsertOpts) {
		must(client.Insert(ctx, mail{Holds: holds}, &options))
	}

	completions, _ := client.Subscribe(river.EventKindJobCompleted)
	insert(false, river.InsertOpts{Queue: "mail"})
	for _, queue := range []string{"mail", "mail", "paused"} {
		insert(true, river.InsertOpts{Queue: queue})
	}
	check(client.Start(ctx))
	<-completions
	for range 3 {
		<-started
	}

	for _, queue := range []string{"mail", "mail", "paused", "other"} {
		insert(true, river.InsertOpts{Queue: queue})
	}
	insert(true, river.InsertOpts{Queue: "mail", ScheduledAt: time.Now().Add(-10 * time.Minute)})
	insert(true, river.InsertOpts{Queue: "mail", ScheduledAt: time.Now().Add(time.Hour)})
	insert(true, river.InsertOpts{Queue: "mail", Pending: true})
	check(client.QueuePause(ctx, "paused", nil))
}
