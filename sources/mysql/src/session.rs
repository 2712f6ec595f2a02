//! One connection to MySQL or MariaDB.

use std::time::Duration;

use async_trait::async_trait;
use mysql_common::constants::{ColumnType, Command};
use mysql_common::packets::{ComStmtExecuteRequestBuilder, StmtPacket};
use mysql_common::value::Value;
use tidegauge_source::{ErrorKind, SourceError};
use tidegauge_sql::{Dialect, Login, MAX_ROWS_TO_FETCH, Session, Socket, Table, with_checked_sums};

use crate::channel::{Channel, parse, unexpected_reply};
use crate::login::{Flavor, log_in};
use crate::rows::{Encoding, receive_result, receive_types};

/// The warnings that leave a result true: deprecated syntax (1287, 1681, 3719, 3778), a division by zero, which gives
/// NULL (1365), and a plan that is not the one asked for (1739, 3126, 3128, 3170).
const HARMLESS_WARNINGS: [&str; 9] = ["1287", "1681", "3719", "3778", "1365", "1739", "3126", "3128", "3170"];

pub(crate) struct MysqlSession {
    channel: Channel,
    flavor: Flavor,
}

#[async_trait]
impl Session for MysqlSession {
    const DIALECT: Dialect = Dialect::Mysql;

    async fn open(socket: Socket, login: &Login) -> Result<Self, SourceError> {
        let (channel, flavor) = log_in(socket, login).await?;
        Ok(Self { channel, flavor })
    }

    async fn begin(&mut self, limit: Duration) -> Result<(), SourceError> {
        // A read-only transaction would not do: DROP TABLE commits it, and then runs.
        self.run("SET SESSION TRANSACTION READ ONLY").await?;
        let time_limit = match self.flavor {
            Flavor::Mysql => format!("max_execution_time = {}", limit.as_millis()),
            Flavor::Mariadb => format!("max_statement_time = {:.3}", limit.as_secs_f64()),
        };
        // The time limit starts only once the statement is prepared, which may wait for a table's lock.
        let lock_seconds = limit.as_secs() + 1;
        self.run(&format!(
            "SET NAMES utf8mb4, time_zone = '+00:00', sql_select_limit = {MAX_ROWS_TO_FETCH}, \
             lock_wait_timeout = {lock_seconds}, {time_limit}"
        ))
        .await
    }

    async fn select(&mut self, sql: &str, parameters: &[String]) -> Result<Table, SourceError> {
        let (mut statement, has_double) = self.prepare(sql, parameters.len()).await?;
        // A sum of text is a DOUBLE, unlike one of integers or decimals.
        if has_double && let Some(checked) = with_checked_sums(sql) {
            (statement, _) = self.prepare(&checked, parameters.len()).await?;
        }
        self.refuse_warnings(statement.warning_count()).await?;

        let values: Vec<Value> = parameters.iter().map(Value::from).collect();
        let (request, _) = ComStmtExecuteRequestBuilder::new(statement.statement_id()).build(&values);
        self.channel.request(&request).await?;
        let result = receive_result(&mut self.channel, Encoding::Binary).await?;
        self.refuse_warnings(result.warning_count).await?;

        // This ends the statement, and any transaction, lock or variable that it made.
        self.channel.command(Command::COM_RESET_CONNECTION, "").await?;
        self.channel.receive_ok().await?;
        Ok(result.table)
    }

    async fn close(mut self) {
        self.channel.command(Command::COM_QUIT, "").await.ok();
    }
}

impl MysqlSession {
    async fn run(&mut self, sql: &str) -> Result<(), SourceError> {
        self.channel.command(Command::COM_QUERY, sql).await?;
        self.channel.receive_ok().await
    }

    /// Also returns whether a column of the result is a DOUBLE.
    async fn prepare(&mut self, sql: &str, parameters: usize) -> Result<(StmtPacket, bool), SourceError> {
        self.channel.command(Command::COM_STMT_PREPARE, sql).await?;
        let statement: StmtPacket = parse(&self.channel.receive().await?, ())?;
        receive_types(&mut self.channel, statement.num_params()).await?;
        let types = receive_types(&mut self.channel, statement.num_columns()).await?;

        // Even a read-only session may write a file with SELECT INTO OUTFILE.
        if statement.num_columns() == 0 {
            return Err(rejected("the statement returns no rows, so it was not run; write a SELECT with no INTO"));
        }
        if usize::from(statement.num_params()) != parameters {
            return Err(rejected("the server does not see one parameter for each placeholder; check the quotes"));
        }
        Ok((statement, types.contains(&ColumnType::MYSQL_TYPE_DOUBLE)))
    }

    /// Where other databases fail, MySQL warns and carries on: it reads the text 'abc' as the number 0.
    async fn refuse_warnings(&mut self, count: u16) -> Result<(), SourceError> {
        if count == 0 {
            return Ok(());
        }
        self.channel.command(Command::COM_QUERY, "SHOW WARNINGS").await?;
        let warnings = receive_result(&mut self.channel, Encoding::Text).await?;
        for warning in warnings.table.rows() {
            let [Some(level), Some(code), Some(message)] = warning.as_slice() else {
                return Err(unexpected_reply());
            };
            if level != "Note" && !HARMLESS_WARNINGS.contains(&code.as_str()) {
                return Err(rejected(format!("the result may be wrong, as the server gave warning {code}: {message}")));
            }
        }
        // The server lists only the first `max_error_count`, so harmless ones can crowd out one that matters.
        if warnings.table.rows().len() < usize::from(count) {
            return Err(rejected(
                "the result may be wrong, as the server gave more warnings than it lists; \
                 mend what SHOW WARNINGS names, or raise max_error_count",
            ));
        }
        Ok(())
    }
}

fn rejected(message: impl AsRef<str>) -> SourceError {
    SourceError::new(ErrorKind::Rejected, message)
}
