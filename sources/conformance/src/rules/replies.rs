//! Rules about replies that are empty, cut, corrupt or huge.

use std::collections::BTreeSet;

use anyhow::{Context, Result, bail, ensure};
use tidegauge_source::ErrorKind;

use crate::load::Loaded;
use crate::relay::{FLOOD_BYTES, Fault, HUGE};
use crate::subject::{LONG_TIMEOUT, SHORT_TIMEOUT, Subject, expect_error};

const EVEN_CUTS: usize = 8;
/// The last bytes are where a number ends, and where a protocol says that it is done.
const FINAL_CUTS: usize = 4;
/// Read as a length, these bytes are -1 or 4 GiB. They are not UTF-8 either.
const INVALID: u8 = 0xff;

pub(super) async fn never_invents_zero(subject: &Subject<'_>) -> Result<()> {
    let fixture = subject.fixture;
    if fixture.no_data.is_empty() && fixture.failing.is_empty() {
        bail!("the fixture reads nothing that the backend lacks; add no_data or failing keys");
    }
    for keys in &fixture.no_data {
        let source = subject.load_with(keys, LONG_TIMEOUT).await?;
        subject.expect_value(&source.fetch(0).await??)?;
        let reading = source.fetch(1).await?.with_context(|| format!("{keys} should give no data"))?;
        ensure!(reading.samples.is_empty(), "{keys} should give no data, but gave {:?}", reading.samples);
        ensure!(!reading.warnings.is_empty(), "no warning says why {keys} gives no data");
    }
    for keys in &fixture.failing {
        let source = subject.load_with(keys, LONG_TIMEOUT).await?;
        subject.expect_value(&source.fetch(0).await??)?;
        expect_error(&source, 1).await.with_context(|| format!("for {keys}"))?;
        subject.expect_recovery(&source).await?;
    }
    Ok(())
}

pub(super) async fn refuses_cut_replies(subject: &Subject<'_>) -> Result<()> {
    let mut cuts = BTreeSet::new();
    let number = subject.fixture.value.to_string();
    for replies in clean_replies(subject).await? {
        let bytes = replies.concat();
        cuts.extend((0..EVEN_CUTS).map(|step| bytes.len() * step / EVEN_CUTS));
        cuts.extend(bytes.len().saturating_sub(FINAL_CUTS)..bytes.len());
        if let Some(start) = bytes.windows(number.len()).rposition(|window| window == number.as_bytes()) {
            cuts.insert(start + 1);
        }
    }

    let source = load_under(subject, Fault::HangUp).await?;
    expect_error(&source, 0).await.context("when the backend hangs up")?;
    mend(subject, &source).await.context("after the backend hung up")?;
    for after in cuts {
        let fault = Fault::Cut { after };
        expect_no_other_number(subject, fault).await.with_context(|| format!("with a cut after {after} bytes"))?;
    }
    Ok(())
}

pub(super) async fn refuses_corrupt_replies(subject: &Subject<'_>) -> Result<()> {
    let mut replies = BTreeSet::new();
    for connection in clean_replies(subject).await? {
        replies.extend(connection.iter().map(Vec::len).enumerate());
    }
    for (reply, length) in replies {
        for byte in [INVALID, HUGE] {
            let fault = Fault::Corrupt { reply, intact: 0, byte };
            expect_no_other_number(subject, fault).await.with_context(|| format!("with {fault:?}"))?;
        }
        // With no checksum, damage inside a reply may spell another number, so only a panic or a hang is a failure.
        let fault = Fault::Corrupt { reply, intact: length / 2, byte: INVALID };
        let source = load_under(subject, fault).await?;
        let _any_result = source.fetch(0).await.with_context(|| format!("with {fault:?}"))?;
    }
    Ok(())
}

pub(super) async fn refuses_huge_replies(subject: &Subject<'_>) -> Result<()> {
    for keys in &subject.fixture.oversized {
        let source = subject.load_with(keys, LONG_TIMEOUT).await?;
        let error = expect_error(&source, 1).await.with_context(|| format!("for {keys}"))?;
        ensure!(error.kind() == ErrorKind::TooLarge, "{keys} gave {error:?}, and not TooLarge");
        subject.expect_recovery(&source).await.context("after an oversized reply")?;
    }

    let most_replies = clean_replies(subject).await?.iter().map(Vec::len).max().unwrap_or(1);
    for reply in BTreeSet::from([0, most_replies - 1]) {
        subject.relay.reset();
        subject.relay.set(Fault::Flood { reply });
        let source = subject.load(LONG_TIMEOUT / 4).await?;
        // A source that hangs up and tries again has shown its limit, so there is no need to wait for its timeout.
        tokio::select! {
            fetched = source.fetch(0) => {
                if let Ok(reading) = fetched? {
                    subject.expect_value(&reading).context("with an endless reply")?;
                }
            }
            () = subject.wait_for(|traffic| traffic.refused_floods > 1 || traffic.accepted_floods > 0) => {}
        }
        let has_limit = subject.relay.traffic().accepted_floods == 0;
        ensure!(has_limit, "it read {} MiB of an endless reply {reply}, so it has no size limit", FLOOD_BYTES >> 20);
        mend(subject, &source).await.context("after an endless reply")?;
    }
    Ok(())
}

/// The replies on each connection that a new source opens for its first reading.
async fn clean_replies(subject: &Subject<'_>) -> Result<Vec<Vec<Vec<u8>>>> {
    subject.relay.reset();
    subject.relay.record();
    let source = subject.load(LONG_TIMEOUT).await?;
    subject.expect_value(&source.fetch(0).await??)?;
    let mut connections = subject.relay.traffic().replies;
    connections.retain(|replies| !replies.is_empty());
    ensure!(!connections.is_empty(), "the source did not connect through the relay");
    Ok(connections)
}

async fn load_under(subject: &Subject<'_>, fault: Fault) -> Result<Loaded> {
    subject.relay.reset();
    subject.relay.set(fault);
    subject.load(SHORT_TIMEOUT).await
}

/// The right number passes too, since the fault may have hit bytes that the source does not need.
async fn expect_no_other_number(subject: &Subject<'_>, fault: Fault) -> Result<()> {
    let source = load_under(subject, fault).await?;
    if let Ok(reading) = source.fetch(0).await? {
        subject.expect_value(&reading)?;
    }
    mend(subject, &source).await
}

async fn mend(subject: &Subject<'_>, source: &Loaded) -> Result<()> {
    subject.relay.set(Fault::None);
    subject.expect_recovery(source).await.context("once the fault was over")
}
