//! Settings: flags over a file over the defaults in `coach.toml`.

use std::num::NonZeroU16;
use std::path::{Path, PathBuf};

use clap::{Parser, ValueEnum};
use serde::Deserialize;

use crate::Error;
use crate::provider::Provider;

const DEFAULTS: &str = include_str!("../coach.toml");
const LOCAL_FILE: &str = "coach.toml";

/// Runs a mock job interview in your browser.
#[derive(Debug, Parser)]
pub struct Flags {
    /// Who runs the interview.
    #[arg(long)]
    mode: Option<Mode>,
    /// Whose model answers.
    #[arg(long)]
    provider: Option<Provider>,
    /// The model, in place of the one in the provider's environment variable.
    #[arg(long)]
    model: Option<String>,
    /// The proxy on the way to the model, in place of those in HTTPS_PROXY and HTTP_PROXY.
    #[arg(long, value_name = "URL")]
    proxy: Option<String>,
    /// A PEM file of certificates to trust for the model, beside the system's.
    #[arg(long, value_name = "FILE")]
    certificates: Option<PathBuf>,
    /// The port on 127.0.0.1.
    #[arg(long)]
    port: Option<u16>,
    /// The folder for conversations, interview records and uploads.
    #[arg(long, value_name = "FOLDER")]
    data: Option<PathBuf>,
    /// The MarkItDown MCP server.
    #[arg(long, value_name = "PROGRAM|URL")]
    markitdown: Option<String>,
    /// How long MarkItDown has to read one file.
    #[arg(long, value_name = "SECONDS")]
    markitdown_timeout: Option<NonZeroU16>,
    /// The file with the defaults, in place of ./coach.toml.
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
}

#[derive(Clone, Copy, Debug, Deserialize, ValueEnum)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Mode {
    /// One agent with every tool.
    Single,
    /// Five agents that hand the conversation on.
    Handoff,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub(crate) struct Config {
    pub(crate) mode: Mode,
    pub(crate) provider: Provider,
    pub(crate) model: Option<String>,
    pub(crate) proxy: Option<String>,
    pub(crate) certificates: Option<PathBuf>,
    pub(crate) port: u16,
    pub(crate) data: PathBuf,
    pub(crate) markitdown: String,
    pub(crate) markitdown_timeout: NonZeroU16,
}

impl Config {
    pub(crate) fn load(flags: Flags) -> Result<Self, Error> {
        let path = flags.config.as_deref().unwrap_or(Path::new(LOCAL_FILE));
        let text = if flags.config.is_some() || path.exists() {
            std::fs::read_to_string(path).map_err(|cause| Error::File {
                path: path.into(),
                cause,
            })?
        } else {
            String::new()
        };
        let file = Self::parse(&text).map_err(|cause| Error::Config {
            path: path.into(),
            cause,
        })?;
        Ok(Self {
            mode: flags.mode.unwrap_or(file.mode),
            provider: flags.provider.unwrap_or(file.provider),
            model: flags.model.or(file.model),
            proxy: flags.proxy.or(file.proxy),
            certificates: flags.certificates.or(file.certificates),
            port: flags.port.unwrap_or(file.port),
            data: flags.data.unwrap_or(file.data),
            markitdown: flags.markitdown.unwrap_or(file.markitdown),
            markitdown_timeout: flags.markitdown_timeout.unwrap_or(file.markitdown_timeout),
        })
    }

    fn parse(text: &str) -> Result<Self, toml::de::Error> {
        let mut settings: toml::Table = DEFAULTS.parse()?;
        settings.extend(text.parse::<toml::Table>()?);
        settings.try_into()
    }
}
