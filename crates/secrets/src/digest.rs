//! Visits all the log text that a digest keeps.

use std::{borrow::Cow, sync::Arc};

use rootrank_facts::{Line, Log, Says, SourceFrame};

use crate::{
    Lines, MASK,
    assignment::is_value,
    mask,
    name::{self, Holds},
};

pub fn mask_log(log: &mut Log) {
    log.outlines.iter_mut().for_each(|outline| lines(&mut outline.last_words));
    for stream in &mut log.streams {
        lines(&mut stream.tail);
        stream.templates.iter_mut().flat_map(|it| &mut it.example).for_each(|line| text(&mut line.text));
        // The facts of one line follow each other, each with its quotation.
        let mut clean = "";
        for fact in &mut stream.facts {
            says(&mut fact.says);
            if !fact.text.is_empty() && fact.text != clean {
                match mask(&fact.text) {
                    Cow::Owned(masked) => fact.text = masked,
                    Cow::Borrowed(_) => clean = &fact.text,
                }
            }
        }
    }
}

/// It names every kind, so that a new one is not forgotten.
fn says(says: &mut Says) {
    match says {
        Says::Message(message) => {
            text(&mut message.text);
            lines(&mut message.before);
            lines(&mut message.after);
            message.frames.iter_mut().for_each(frame);
        }
        Says::Stack(stack) => {
            if stack.frames.iter().any(|name| matches!(mask(name), Cow::Owned(_))) {
                Arc::make_mut(&mut stack.frames).iter_mut().for_each(text);
            }
            stack.user_frame.iter_mut().for_each(|it| frame(it));
        }
        Says::Setting(setting) => named(&setting.name, &mut setting.value),
        Says::Describes { properties, .. } => {
            properties.iter_mut().for_each(|(name, value)| named(name, value))
        }
        Says::Differs(it) => {
            [&mut it.local, &mut it.remote].into_iter().for_each(|side| named(&it.what, side))
        }
        Says::Operations(log) => log.kinds.iter_mut().for_each(|kind| text(&mut kind.text)),
        Says::Fault(fault) | Says::Cleared(fault) => fault.code.iter_mut().for_each(text),
        Says::Nodes(list) | Says::RanOn(list) => text(list),
        Says::TasksExited(list) => list.host.iter_mut().for_each(text),
        Says::Is(_)
        | Says::WorldSize(_)
        | Says::JobId(_)
        | Says::Launches
        | Says::Supervises
        | Says::Started
        | Says::Joined(_)
        | Says::Blocked(_)
        | Says::Reached { .. }
        | Says::Members { .. }
        | Says::Arrived(_)
        | Says::Lost { .. }
        | Says::Accuses { .. }
        | Says::Error
        | Says::Exited(_)
        | Says::Left
        | Says::Finished
        | Says::Closed(_)
        | Says::Saved { .. }
        | Says::Resumed
        | Says::Progress { .. }
        | Says::Version { .. }
        | Says::Serves(_)
        | Says::Unknown => {}
    }
}

fn frame(frame: &mut SourceFrame) {
    text(&mut frame.file);
    text(&mut frame.function);
    lines(&mut frame.shown);
}

fn named(name: &str, value: &mut String) {
    if name::holds(name) == Holds::Secret && is_value(value) && !matches!(&**value, "0" | "1") {
        *value = MASK.into();
    }
    text(value);
}

fn lines(lines: &mut [Line]) {
    let mut masker = Lines::default();
    for line in lines {
        if let Cow::Owned(masked) = masker.mask(&line.text) {
            line.text = masked;
        }
    }
}

fn text(text: &mut String) {
    if !text.is_empty()
        && let Cow::Owned(masked) = mask(text)
    {
        *text = masked;
    }
}
