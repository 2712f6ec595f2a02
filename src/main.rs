//! The `tidegauge` binary: the application, and the only place that names its sources.

fn main() -> std::process::ExitCode {
    let mut app = tidegauge::App::default();
    tidegauge_builtin::register(&mut app);
    app.run()
}
