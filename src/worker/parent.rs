//! The parent's side of the child processes: start them side by side, listen, and end them.

use std::io::{self, BufRead, BufReader, PipeReader, PipeWriter, Read, Write};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, Sender};
use std::time::{Duration, Instant};
use std::{env, thread};

use super::child::{ARGUMENT, DONE, NOT_STARTED, SO_FAR};
use super::os::{self, ProcessGroup};

/// How often a silent child is checked for having died.
const POLL: Duration = Duration::from_millis(10);
/// The parent's own line in a dead child's pipe: all that the child wrote comes before it. The end
/// of the pipe cannot say that, since a helper that the driver forked may hold it open.
const NO_MORE: &str = "gpugate-no-more";
const ANNOUNCE_AFTER: Duration = Duration::from_secs(1);
/// A child sends a few snapshots at most; anything beyond is a driver writing to the wrong place.
const MAX_OUTPUT: u64 = 128 << 20;

pub(crate) struct Task {
    /// As JSON.
    job: String,
    /// What the wait is for: `the NAME driver`.
    pub subject: String,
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

pub(crate) struct Answer {
    /// The last result that the child sent, final or not.
    pub last: Option<String>,
    pub ending: Ending,
}

pub(crate) enum Ending {
    /// The end marker came. The exit status is not consulted: drivers call `exit(0)` too.
    Done,
    /// With how: `died of SIGSEGV`.
    Crashed(String),
    Hung(Duration),
    /// No driver was loaded: the system refused a process, a thread or a file.
    NotStarted(String),
}

impl Ending {
    /// What went wrong, to follow a subject.
    pub fn fault(&self) -> Option<String> {
        match self {
            Self::Done => None,
            Self::Crashed(how) => Some(how.clone()),
            Self::NotStarted(why) => Some(format!("could not be started: {why}")),
            Self::Hung(limit) => Some(format!("gave no answer in {:.1} s", limit.as_secs_f64())),
        }
    }
}

enum Event {
    SoFar(String),
    Done(String),
    NotStarted(String),
    NoMore,
}

struct Running {
    subject: String,
    group: Option<ProcessGroup>,
    last: Option<String>,
    ending: Option<Ending>,
    /// For [`NO_MORE`].
    pipe: Option<PipeWriter>,
    /// How the child ended, while its last words are still on their way.
    death: Option<String>,
}

pub(crate) struct Workers {
    /// One whose `main` calls `serve_if_child` first.
    program: PathBuf,
    announce: fn(&str),
    /// For every child; `None` unsets a variable.
    pub environment: Vec<(&'static str, Option<String>)>,
    /// Killed, but perhaps still in the driver's teardown.
    ended: Vec<ProcessGroup>,
}

impl Workers {
    /// `announce` is told what is being waited for, once that has taken a second.
    pub fn new(program: PathBuf, announce: fn(&str)) -> Self {
        Self { program, announce, environment: Vec::new(), ended: Vec::new() }
    }

    /// One answer for each task, within `limit`.
    pub fn run(&mut self, tasks: Vec<Task>, limit: Duration) -> Vec<Answer> {
        let started = Instant::now();
        let (sender, events) = mpsc::channel();
        let mut running: Vec<Running> = tasks
            .into_iter()
            .enumerate()
            .map(|(index, task)| Running::start(self.command(&task), task.subject, index, &sender))
            .collect();
        let mut announced = false;
        while running.iter().any(|child| child.ending.is_none()) {
            let first = events.recv_timeout(POLL).ok();
            for (index, event) in first.into_iter().chain(events.try_iter()) {
                running[index].hear(event);
            }
            let waited = started.elapsed();
            for child in &mut running {
                child.watch(waited, limit);
                if child.ending.is_some() {
                    self.ended.extend(child.group.take().map(ProcessGroup::kill));
                } else if waited > ANNOUNCE_AFTER && !announced {
                    (self.announce)(&format!(
                        "waiting for {} (up to {:.0} s)",
                        child.subject,
                        limit.as_secs_f64()
                    ));
                }
            }
            announced = waited > ANNOUNCE_AFTER;
        }
        running
            .into_iter()
            .filter_map(|child| Some(Answer { last: child.last, ending: child.ending? }))
            .collect()
    }

    fn command(&self, task: &Task) -> Command {
        let mut command = Command::new(&self.program);
        command.arg(ARGUMENT).arg(&task.job).envs(task.environment.clone());
        for (name, value) in &self.environment {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        command
    }

    /// Bounded, because a child that is stuck inside the kernel cannot be killed.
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

    fn hear(&mut self, event: Event) {
        match event {
            _ if self.ending.is_some() => {}
            Event::SoFar(result) => self.last = Some(result),
            Event::Done(result) => (self.last, self.ending) = (Some(result), Some(Ending::Done)),
            Event::NotStarted(why) => self.ending = Some(Ending::NotStarted(why)),
            Event::NoMore => self.ending = self.death.take().map(Ending::Crashed),
        }
    }

    fn watch(&mut self, waited: Duration, limit: Duration) {
        let Some(group) = self.group.as_mut().filter(|_| self.ending.is_none()) else { return };
        if let Some(how) = self.death.is_none().then(|| group.exit()).flatten() {
            let marked = self
                .pipe
                .take()
                .is_some_and(|mut pipe| pipe.write_all(format!("\n{NO_MORE}\n").as_bytes()).is_ok());
            self.ending = (!marked).then(|| Ending::Crashed(how.clone()));
            self.death = Some(how);
        } else if waited >= limit {
            self.ending = Some(self.death.take().map_or(Ending::Hung(limit), Ending::Crashed));
        }
    }
}

/// The child answers on its standard *input*, the one stream that no driver prints to. It shares
/// no stream with the caller, so `$(gpugate ...)` does not wait for a driver's teardown either.
fn spawn(mut command: Command) -> io::Result<(ProcessGroup, PipeReader, PipeWriter)> {
    let (reader, writer) = io::pipe()?;
    command.stdin(writer.try_clone()?).stdout(Stdio::null()).stderr(Stdio::null());
    Ok((os::spawn(command)?, reader, writer))
}

/// The running program. It is a worker only if its `main` calls `serve_if_child`, as gpugate's does.
pub(crate) fn own_program() -> PathBuf {
    // The second still works after an upgrade has replaced the file, and the third without /proc.
    let known = env::current_exe().into_iter().chain(["/proc/self/exe".into()]).find(|path| path.exists());
    known.or_else(|| env::args_os().next().map(PathBuf::from)).unwrap_or_default()
}

fn listen(pipe: PipeReader, index: usize, events: &Sender<(usize, Event)>) {
    let mut pipe = BufReader::new(pipe.take(MAX_OUTPUT));
    let mut line = Vec::new();
    while pipe.read_until(b'\n', &mut line).is_ok() && line.pop() == Some(b'\n') {
        let text = String::from_utf8_lossy(&line);
        let after = |marker: &str| text.strip_prefix(marker).map(str::to_owned);
        let event = (after(SO_FAR).map(Event::SoFar))
            .or_else(|| after(DONE).map(Event::Done))
            .or_else(|| after(NOT_STARTED).map(Event::NotStarted))
            .or_else(|| (text == NO_MORE).then_some(Event::NoMore));
        if event.is_some_and(|event| events.send((index, event)).is_err()) {
            return;
        }
        line.clear();
    }
}
