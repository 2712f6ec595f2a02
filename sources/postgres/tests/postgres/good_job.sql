-- The columns of GoodJob 4.19 that say where a job stands. Rails keeps times in UTC, with no zone.
set timezone = 'UTC';

create table good_jobs (
    queue_name text,
    serialized_params jsonb,
    scheduled_at timestamp,
    performed_at timestamp,
    finished_at timestamp,
    created_at timestamp not null default now() - interval '1 day'
);

insert into good_jobs (queue_name, scheduled_at, performed_at, finished_at) values
    ('mail', now(), null, null),
    ('mail', now() - interval '10 minutes', null, null),
    ('mail', now() + interval '1 hour', null, null),
    ('mail', now() - interval '2 hours', now(), null),
    ('mail', now(), now(), null),
    ('mail', now(), now(), now()),
    -- Discarded before it ran.
    ('mail', now(), null, now()),
    ('other', now(), null, null),
    ('idle', now(), now(), now());

-- As version 3 wrote a job that was to run at once.
insert into good_jobs (queue_name, created_at) values ('mail', now());
