//! The parent's side: it starts child processes side by side, listens to them, and ends them.

use std::io::{self, BufRead, BufReader, PipeReader, PipeWriter, Read, Write};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, Sender};
use std::time::{Duration, Instant};
use std::{env, thread};

use super::child::{ARGUMENT, DONE, NOT_STARTED, SO_FAR};
use super::os::{self, ProcessGroup};
use crate::system::Adjustments;

/// How often a silent child is checked for having died.
const POLL: Duration = Duration::from_millis(10);
/// The line that the parent itself writes into a dead child's pipe, so that all that the child wrote comes before it.
/// The end of the pipe cannot say that, since a helper that the driver forked may hold it open.
const NO_MORE: &str = "gpugate-no-more";
/// How long a wait lasts before the user is told what it is for.
const ANNOUNCE_AFTER: Duration = Duration::from_secs(1);
/// The most bytes that are read from a child. It sends a few snapshots at most, so anything beyond this comes from a
/// driver that writes to the wrong place.
const MAX_OUTPUT: u64 = 128 << 20;

/// A job for one child process.
pub(crate) struct Task {
    /// The job, written as JSON.
    job: String,
    /// What the user is told that the wait is for, such as "the NAME driver".
    pub subject: String,
    /// The variables to set for this child only.
    pub environment: Vec<(&'static str, String)>,
}

impl Task {
    pub fn new(job: &impl serde::Serialize, subject: String) -> Self {
        Self {
            job: serde_json::to_string(job).expect("every key is a string"),
            subject,
            environment: Vec::new(),
        }
    }
}

/// What came of a [`Task`].
pub(crate) struct Answer {
    /// The last result that the child sent, final or not.
    pub last: Option<String>,
    pub ending: Ending,
}

/// How a child process ended.
pub(crate) enum Ending {
    /// It sent its final result. Its exit status is not consulted, since drivers call `exit(0)` too.
    Done,
    /// It ended before its final result. Holds the words for how, such as "died of SIGSEGV".
    Crashed(String),
    /// It was still running at the deadline. Holds the time that it was given.
    Hung(Duration),
    /// The system refused a process, a thread or a file, so no driver was loaded. Holds the system's message.
    NotStarted(String),
}

impl Ending {
    /// Says what went wrong, if anything, in words that follow a subject such as "the driver".
    pub fn fault(&self) -> Option<String> {
        match self {
            Self::Done => None,
            Self::Crashed(how) => Some(how.clone()),
            Self::NotStarted(why) => Some(format!("could not be started: {why}")),
            Self::Hung(limit) => Some(format!("gave no answer in {:.1} s", limit.as_secs_f64())),
        }
    }
}

/// A line that has come through a child's pipe.
enum Event {
    SoFar(String),
    Done(String),
    NotStarted(String),
    NoMore,
}

/// A child process that the parent is waiting for.
struct Running {
    subject: String,
    /// The child's processes, until they are killed.
    group: Option<ProcessGroup>,
    /// The last result that it has sent.
    last: Option<String>,
    ending: Option<Ending>,
    /// The parent's copy of the end that the child writes to, through which it sends [`NO_MORE`].
    pipe: Option<PipeWriter>,
    /// How the child ended, while the lines that it wrote are still on their way.
    death: Option<String>,
}

/// Starts child processes and collects their answers.
pub(crate) struct Workers {
    /// The program to start. Its `main` must call `serve_if_child` first.
    program: PathBuf,
    announce: fn(&str),
    /// The changes that a command makes for its program, which every child gets too.
    pub adjustments: Adjustments,
    /// The variables to set for every child after those. One without a value is unset.
    pub environment: Vec<(&'static str, Option<String>)>,
    /// The children that have been killed, and may still be in a driver's teardown.
    ended: Vec<ProcessGroup>,
}

impl Workers {
    /// Makes workers that start `program`. `announce` is told what is being waited for, once that has taken a second.
    pub fn new(program: PathBuf, announce: fn(&str)) -> Self {
        Self {
            program,
            announce,
            adjustments: Adjustments::default(),
            environment: Vec::new(),
            ended: Vec::new(),
        }
    }

    /// Runs the tasks side by side for at most `limit`, and returns an answer for each, in their order.
    pub fn run(&mut self, tasks: Vec<Task>, limit: Duration) -> Vec<Answer> {
        let started = Instant::now();
        let (sender, events) = mpsc::channel();
        let mut running: Vec<Running> = tasks
            .into_iter()
            .enumerate()
            .map(|(index, task)| Running::start(self.command(&task), task.subject, index, &sender))
            .collect();
        let mut has_announced = false;
        while running.iter().any(|child| child.ending.is_none()) {
            let first = events.recv_timeout(POLL).ok();
            for (index, event) in first.into_iter().chain(events.try_iter()) {
                running[index].receive(event);
            }
            let waited = started.elapsed();
            for child in &mut running {
                child.check_for_end(waited, limit);
                if child.ending.is_some() {
                    self.ended.extend(child.group.take().map(ProcessGroup::kill));
                } else if waited > ANNOUNCE_AFTER && !has_announced {
                    (self.announce)(&format!(
                        "waiting for {} (up to {:.0} s)",
                        child.subject,
                        limit.as_secs_f64()
                    ));
                }
            }
            has_announced = waited > ANNOUNCE_AFTER;
        }
        running
            .into_iter()
            .filter_map(|child| Some(Answer { last: child.last, ending: child.ending? }))
            .collect()
    }

    fn command(&self, task: &Task) -> Command {
        let mut command = Command::new(&self.program);
        for (name, value) in &self.adjustments.variables {
            match value {
                // With these the loader would run code that is only being judged.
                _ if name == "LD_PRELOAD" || name == "LD_AUDIT" => &mut command,
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        if let Some(folder) = self.adjustments.working_folder.as_ref().filter(|folder| folder.is_dir()) {
            command.current_dir(folder);
        }
        command.arg(ARGUMENT).arg(&task.job).envs(task.environment.clone());
        for (name, value) in &self.environment {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        command
    }

    /// Waits for the killed children to go, but only for `limit`, since one that is stuck inside the kernel never does.
    pub fn reap(&mut self, limit: Duration) {
        let started = Instant::now();
        loop {
            self.ended.retain_mut(|group| group.exit().is_none());
            if self.ended.is_empty() || started.elapsed() > limit {
                return;
            }
            thread::sleep(Duration::from_millis(1));
        }
    }
}

impl Running {
    /// Starts a child, and a thread that passes its lines on to `events` under `index`.
    fn start(command: Command, subject: String, index: usize, events: &Sender<(usize, Event)>) -> Self {
        let events = events.clone();
        let spawned = spawn(command).and_then(|(group, reader, writer)| {
            thread::Builder::new().stack_size(128 << 10).spawn(move || listen(reader, index, &events))?;
            Ok((group, writer))
        });
        let ending = spawned.as_ref().err().map(|error| Ending::NotStarted(error.to_string()));
        let (group, pipe) = spawned.ok().unzip();
        Self { subject, group, last: None, ending, pipe, death: None }
    }

    fn receive(&mut self, event: Event) {
        match event {
            _ if self.ending.is_some() => {}
            Event::SoFar(result) => self.last = Some(result),
            Event::Done(result) => (self.last, self.ending) = (Some(result), Some(Ending::Done)),
            Event::NotStarted(why) => self.ending = Some(Ending::NotStarted(why)),
            Event::NoMore => self.ending = self.death.take().map(Ending::Crashed),
        }
    }

    /// Notices a child that has died or run out of time. A dead child gets its ending only once its lines have been read.
    fn check_for_end(&mut self, waited: Duration, limit: Duration) {
        let Some(group) = self.group.as_mut().filter(|_| self.ending.is_none()) else { return };
        if self.death.is_none()
            && let Some(how) = group.exit()
        {
            let last_line = format!("\n{NO_MORE}\n");
            if self.pipe.take().is_some_and(|mut pipe| pipe.write_all(last_line.as_bytes()).is_ok()) {
                self.death = Some(how);
            } else {
                self.ending = Some(Ending::Crashed(how));
            }
        } else if waited >= limit {
            self.ending = Some(self.death.take().map_or(Ending::Hung(limit), Ending::Crashed));
        }
    }
}

/// Starts a child, and returns it with both ends of its pipe.
///
/// The child answers on its standard *input*, the one stream that no driver prints to. It shares
/// no stream with the caller, so `$(gpugate ...)` does not wait for a driver's teardown either.
fn spawn(mut command: Command) -> io::Result<(ProcessGroup, PipeReader, PipeWriter)> {
    let (reader, writer) = io::pipe()?;
    command.stdin(writer.try_clone()?).stdout(Stdio::null()).stderr(Stdio::null());
    Ok((os::spawn(command)?, reader, writer))
}

/// Returns the path of the running program. It is a worker only if its `main` calls `serve_if_child`, as gpugate's does.
pub(crate) fn running_program() -> PathBuf {
    // `/proc/self/exe` still works after an upgrade has replaced the file, and the first argument works without /proc.
    let known = env::current_exe().into_iter().chain(["/proc/self/exe".into()]).find(|path| path.exists());
    known.or_else(|| env::args_os().next().map(PathBuf::from)).unwrap_or_default()
}

/// Passes on each line from a child that starts with a marker, until the pipe ends or nobody listens.
fn listen(pipe: PipeReader, index: usize, events: &Sender<(usize, Event)>) {
    let mut pipe = BufReader::new(pipe.take(MAX_OUTPUT));
    let mut line = Vec::new();
    while pipe.read_until(b'\n', &mut line).is_ok() && line.pop() == Some(b'\n') {
        if parse_event(&String::from_utf8_lossy(&line))
            .is_some_and(|event| events.send((index, event)).is_err())
        {
            return;
        }
        line.clear();
    }
}

fn parse_event(line: &str) -> Option<Event> {
    let after = |marker: &str| line.strip_prefix(marker).map(str::to_owned);
    (after(SO_FAR).map(Event::SoFar))
        .or_else(|| after(DONE).map(Event::Done))
        .or_else(|| after(NOT_STARTED).map(Event::NotStarted))
        .or_else(|| (line == NO_MORE).then_some(Event::NoMore))
}
