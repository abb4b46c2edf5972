//! The frames of a backtrace so far, and the stacks that are complete.

use rootrank_facts::{Fact, Line, ProcessState, Says, SourceFrame, Stack, Stream};
use rootrank_rules::Classes;
use rustc_hash::FxHashSet;

use crate::line::{call_stack, frames::Frame};

/// Of a stream that many processes share.
const MAX_STACKS: usize = 20_000;

#[derive(Clone, Default)]
pub struct Partial {
    pub frames: Vec<Frame>,
    /// The line of each frame.
    pub lines: Vec<Line>,
    pub sampled: bool,
    /// That of the process, until its main thread's stack has taken it.
    pub state: Option<(ProcessState, Line)>,
    pub is_side_thread: bool,
    pub done: Vec<Fact>,
}

impl Partial {
    pub fn begin_sample(&mut self, state: ProcessState, line: Line) {
        self.end_sample();
        self.state = Some((state, line));
    }

    /// That a process is halted tells enough without a stack.
    fn end_sample(&mut self) {
        if let Some((state, line)) =
            self.state.take().filter(|(state, _)| state.is_halted() && self.done.len() < MAX_STACKS)
        {
            let stack = Stack { sampled: true, state: Some(state), ..Stack::default() };
            self.done.push(Fact {
                line: line.number,
                time: None,
                text: line.text,
                says: Says::Stack(stack.into()),
            });
        }
    }

    pub fn end(&mut self) {
        self.keep();
        self.frames.clear();
        self.lines.clear();
    }

    fn keep(&mut self) {
        let (frames, lines) = (&self.frames, &mut self.lines);
        // One line that looks like a frame is no stack, unless it was announced.
        let fewest = if self.state.is_some() { 1 } else { 2 };
        if self.is_side_thread || frames.len() < fewest || self.done.len() == MAX_STACKS {
            return;
        }
        let own = call_stack::messengers(frames);
        let mut stack = call_stack::stack(&frames[own..], self.sampled);
        if stack.frames.is_empty() {
            return;
        }
        let state = self.state.take();
        stack.state = state.as_ref().map(|(state, _)| *state);
        let user = frames.iter().zip(&*lines).skip(own).find_map(|(frame, shown)| {
            let (file, line) = frame.place.as_ref()?;
            // A system library's debug information gives relative paths.
            let is_library =
                file.starts_with("../") || Classes::of(file.as_bytes()).has(Classes::LIBRARY_PATH);
            (!is_library).then(|| {
                let (file, function, shown) = (file.clone(), frame.function.clone(), vec![shown.clone()]);
                SourceFrame { file, line: Some(*line), function, user: true, shown }
            })
        });
        stack.user_frame = user.map(Box::new);
        // The line to quote is the innermost frame that has a name and is more than a messenger.
        let named = stack.frames.iter().find_map(|name| {
            frames
                .iter()
                .position(|frame| !frame.function.is_empty() && frame.function.ends_with(name.as_str()))
        });
        let halt = state.filter(|(state, _)| state.is_halted()).map(|(_, line)| line);
        if let Some(Line { number, text }) =
            halt.or_else(|| lines.get_mut(named.unwrap_or(0)).map(std::mem::take))
        {
            self.done.push(Fact { line: number, time: None, text, says: Says::Stack(stack.into()) });
        }
    }

    pub fn finish(&mut self) -> Vec<Fact> {
        self.end();
        self.end_sample();
        std::mem::take(&mut self.done)
    }
}

/// Leaves one copy of each list of frames.
pub fn share(streams: &mut [Stream]) {
    let mut known = FxHashSet::default();
    for fact in streams.iter_mut().flat_map(|stream| &mut stream.facts) {
        let Says::Stack(stack) = &mut fact.says else { continue };
        for list in [&mut stack.frames, &mut stack.modules, &mut stack.places] {
            match known.get(list) {
                Some(first) => list.clone_from(first),
                None => _ = known.insert(list.clone()),
            }
        }
    }
}
