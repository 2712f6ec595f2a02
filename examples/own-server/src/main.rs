//! tidegauge with its first four sources, and one of our own.

use tidegauge_source::Registry;

fn main() -> std::process::ExitCode {
    let mut app = tidegauge::App::default();
    tidegauge_builtin::register(&mut app);
    app.add::<own_server::Helpdesk>();
    app.run()
}
