-- The columns of Solid Queue 1.5 that say where a job stands. Rails keeps times in UTC, with no zone.
set timezone = 'UTC';

create table solid_queue_jobs (id bigint primary key, queue_name varchar not null, arguments text, finished_at timestamp);
create table solid_queue_ready_executions (job_id bigint, queue_name varchar not null, created_at timestamp not null);
create table solid_queue_scheduled_executions (
    job_id bigint, queue_name varchar not null, scheduled_at timestamp not null, created_at timestamp not null
);
create table solid_queue_claimed_executions (job_id bigint, process_id bigint, created_at timestamp not null);
create table solid_queue_blocked_executions (job_id bigint, queue_name varchar not null);
create table solid_queue_pauses (queue_name varchar not null, created_at timestamp not null);

insert into solid_queue_jobs (id, queue_name) select n, 'mail' from generate_series(1, 7) n;
insert into solid_queue_jobs (id, queue_name) values (8, 'paused'), (9, 'paused'), (10, 'other');
insert into solid_queue_jobs (id, queue_name, finished_at) values (11, 'mail', now()), (12, 'idle', now());

insert into solid_queue_ready_executions values (1, 'mail', now()), (2, 'mail', now()), (8, 'paused', now()), (10, 'other', now());
insert into solid_queue_scheduled_executions values
    (3, 'mail', now() - interval '10 minutes', now() - interval '1 day'),
    (4, 'mail', now() + interval '1 hour', now() - interval '1 day');
insert into solid_queue_claimed_executions values (5, 1, now()), (6, 1, now()), (9, 1, now());
insert into solid_queue_blocked_executions values (7, 'mail');
insert into solid_queue_pauses values ('paused', now());
