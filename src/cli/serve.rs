use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::path::PathBuf;
use std::process::ExitCode;
use std::str::FromStr;
use std::time::Duration;
use tidegauge_catalog::Kinds;

use clap::error::ErrorKind;
use clap::{ArgGroup, ValueEnum};
use tidegauge_source::Period;

use tidegauge_cluster::certificates::ServiceName;
use tidegauge_server::tls::files::PairFiles;
use tidegauge_server::{self as server, Certificate, ConfigOrigin, Mode, Options};

const SHUTDOWN_DELAY: Duration = Duration::from_secs(5);

const EXAMPLES: &str = "\
Examples:
  tidegauge serve --config /etc/tidegauge --service tidegauge/tidegauge
  tidegauge serve --config config.yaml --standalone";

/// Serve the metrics APIs
#[derive(clap::Args)]
#[command(after_help = EXAMPLES, group(ArgGroup::new("certificate").required(true).multiple(true)))]
pub struct Args {
    /// A config file or a directory of them, reloaded when it changes
    #[arg(long, value_name = "PATH")]
    config: PathBuf,

    /// What to do when a file of the config is not valid
    #[arg(long, value_enum, value_name = "ACTION", default_value_t)]
    on_invalid: OnInvalid,

    /// The address of the API [default: all addresses, or 127.0.0.1 with --standalone]
    #[arg(long, value_name = "IP")]
    bind_address: Option<IpAddr>,

    /// The port of the API; 0 picks a free one
    #[arg(long, value_name = "PORT", default_value_t = 6443)]
    secure_port: u16,

    /// The serving certificate and its intermediates, in PEM; reloaded when it changes
    #[arg(long, value_name = "FILE", group = "certificate", requires = "tls_private_key_file")]
    tls_cert_file: Option<PathBuf>,

    /// The key of --tls-cert-file, in PEM
    #[arg(long, value_name = "FILE", requires = "tls_cert_file")]
    tls_private_key_file: Option<PathBuf>,

    /// With no key pair given: issue and renew one for this Service, in the Secret NAME-tls, and keep the caBundle
    /// of its APIServices current
    #[arg(long, value_name = "NAMESPACE/NAME", group = "certificate")]
    service: Option<ServiceName>,

    /// How to reach the cluster [default: the pod's service account]
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,

    /// No cluster and no authentication, on loopback only
    #[arg(long, group = "certificate", conflicts_with_all = ["service", "kubeconfig"])]
    standalone: bool,

    /// Where /metrics and the status page are served, in plain HTTP and to anybody; or `off`
    #[arg(long, value_name = "IP:PORT", default_value = "127.0.0.1:8080")]
    admin_address: AdminAddress,

    /// The memory that the process may use, such as 512Mi; half is for replies, readings and answers [default: the
    /// container's limit]
    #[arg(long, value_name = "QUANTITY")]
    memory_limit: Option<server::MemoryLimit>,

    /// How long to keep serving after SIGTERM, while traffic moves away [default: 5s, or 0s with --standalone]
    #[arg(long, value_name = "DURATION")]
    shutdown_delay_duration: Option<Period>,
}

#[derive(Clone, Copy, Default, ValueEnum)]
enum OnInvalid {
    /// Do not start; on a reload, keep the whole old config
    #[default]
    Refuse,
    /// Serve the other files of the directory
    SkipFile,
}

#[derive(Clone)]
struct AdminAddress(Option<SocketAddr>);

impl FromStr for AdminAddress {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let address = match text.split_once(':') {
            None if text == "off" => return Ok(Self(None)),
            Some(("", port)) => format!("[::]:{port}").parse(),
            Some(("localhost", port)) => format!("127.0.0.1:{port}").parse(),
            _ => text.parse(),
        };
        address.map(|address| Self(Some(address))).map_err(|_| "write IP:PORT, :PORT for all addresses, or off")
    }
}

pub fn run(args: Args, kinds: Kinds) -> anyhow::Result<ExitCode> {
    server::limit_memory(args.memory_limit);
    let options = args.options().unwrap_or_else(|wrong| clap::Error::raw(ErrorKind::ArgumentConflict, wrong).exit());
    server::logging::start(tracing::Level::INFO);
    server::block_on(server::run(kinds, options, |_| Ok(())))
}

impl Args {
    fn options(self) -> Result<Options, String> {
        let (mode, default_ip, default_delay) = if self.standalone {
            (Mode::Standalone, Ipv4Addr::LOCALHOST.into(), Duration::ZERO)
        } else {
            (Mode::Cluster { kubeconfig: self.kubeconfig }, Ipv6Addr::UNSPECIFIED.into(), SHUTDOWN_DELAY)
        };
        let address = SocketAddr::new(self.bind_address.unwrap_or(default_ip), self.secure_port);
        let admin_address = self.admin_address.0;
        for (flag, address) in [("--bind-address", Some(address)), ("--admin-address", admin_address)] {
            if self.standalone && address.is_some_and(|address| !address.ip().to_canonical().is_loopback()) {
                return Err(format!("--standalone has no authentication, so {flag} must be a loopback address\n"));
            }
        }
        let certificate = match (self.tls_cert_file, self.tls_private_key_file, self.service) {
            (Some(certificate), Some(key), _) => Certificate::Files(PairFiles { certificate, key }),
            (_, _, Some(service)) => Certificate::Service(service),
            _ => Certificate::Throwaway,
        };
        let shutdown_delay = self.shutdown_delay_duration.map_or(default_delay, |delay| delay.0);
        Ok(Options {
            config: ConfigOrigin::Path(self.config),
            on_invalid: match self.on_invalid {
                OnInvalid::Refuse => server::OnInvalid::Refuse,
                OnInvalid::SkipFile => server::OnInvalid::SkipFile,
            },
            mode,
            certificate,
            address,
            admin_address,
            shutdown_delay,
        })
    }
}

// Only parsing is checked here, so that no test binds anything but loopback.
#[cfg(test)]
mod tests {
    use clap::Parser;

    use super::*;

    #[derive(Parser)]
    struct Call {
        #[command(flatten)]
        args: Args,
    }

    fn options(flags: &str) -> Result<Options, String> {
        let words = ["serve", "--config", "config.yaml"].into_iter().chain(flags.split_whitespace());
        Call::try_parse_from(words).map_err(|error| error.to_string())?.args.options()
    }

    #[test]
    fn defaults_follow_the_mode() {
        for (flags, address, delay) in [("--standalone", "127.0.0.1:6443", 0), ("--service a/b", "[::]:6443", 5)] {
            let options = options(flags).unwrap();
            assert_eq!((options.address.to_string().as_str(), options.shutdown_delay.as_secs()), (address, delay));
            assert_eq!(options.admin_address, "127.0.0.1:8080".parse().ok());
        }
        let both = options("--service a/b --tls-cert-file c --tls-private-key-file k").unwrap();
        assert!(matches!(both.certificate, Certificate::Files(_)));
    }

    #[test]
    fn the_admin_address_has_short_forms() {
        for (text, address) in [("off", ""), (":1", "[::]:1"), ("localhost:1", "127.0.0.1:1"), ("[::1]:1", "[::1]:1")] {
            let options = options(&format!("--service a/b --admin-address {text}")).unwrap();
            assert_eq!(options.admin_address, address.parse().ok());
        }
    }

    #[test]
    fn a_wrong_call_says_what_to_change() {
        for (flags, advice) in [
            ("", "--tls-cert-file <FILE>|--service <NAMESPACE/NAME>|--standalone"),
            ("--standalone --bind-address 0.0.0.0", "--bind-address must be a loopback"),
            ("--standalone --bind-address ::", "--bind-address must be a loopback"),
            ("--standalone --admin-address :8080", "--admin-address must be a loopback"),
            ("--standalone --service a/b", "cannot be used with"),
            ("--standalone --kubeconfig file", "cannot be used with"),
            ("--tls-cert-file c", "--tls-private-key-file"),
            ("--service tidegauge", "write NAMESPACE/NAME"),
            ("--service a/b/c", "write NAMESPACE/NAME"),
            ("--standalone --admin-address 8080", "write IP:PORT"),
        ] {
            let error = options(flags).err().unwrap();
            assert!(error.contains(advice), "{flags}: {error}");
        }
    }
}
