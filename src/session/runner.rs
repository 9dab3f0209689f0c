//! The thread that works with the engine, one job at a time.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread::{self, JoinHandle};

use tfx_compile::{Compilation, Compiler, Config, Error, Expected, TaskContext};

use super::Update;
use crate::event::Event;

/// Gives a compile's outcome. Other work sends its answer by its own means.
type Job = Box<dyn FnOnce(&mut Compiler, TaskContext) -> Option<Result<Compilation, Error>> + Send>;

enum Order {
    Run(u64, Job, Arc<AtomicBool>),
    Expect(Option<Expected>),
}

pub struct Runner {
    orders: Option<Sender<Order>>,
    thread: Option<JoinHandle<()>>,
    generation: u64,
    expected: Option<Expected>,
}

/// Cancels its job when it is dropped.
pub struct Ticket {
    pub generation: u64,
    cancelled: Arc<AtomicBool>,
}

impl Runner {
    pub fn new(config: Config, events: Sender<Event>) -> Self {
        let (orders, queue) = mpsc::channel();
        let thread = thread::spawn(move || serve(Compiler::new(config), &queue, &events));
        Self { orders: Some(orders), thread: Some(thread), generation: 0, expected: None }
    }

    pub fn start(
        &mut self,
        job: impl FnOnce(&mut Compiler, TaskContext) -> Option<Result<Compilation, Error>> + Send + 'static,
    ) -> Ticket {
        self.generation += 1;
        let ticket = Ticket { generation: self.generation, cancelled: Arc::default() };
        self.order(Order::Run(ticket.generation, Box::new(job), ticket.cancelled.clone()));
        ticket
    }

    /// From now on, a worker for this is kept warm between jobs.
    pub fn expect(&mut self, expected: Option<Expected>) {
        if self.expected != expected {
            self.expected.clone_from(&expected);
            self.order(Order::Expect(expected));
        }
    }

    fn order(&self, order: Order) {
        let _ = self.orders.as_ref().map(|orders| orders.send(order));
    }
}

fn serve(mut compiler: Compiler, queue: &Receiver<Order>, events: &Sender<Event>) {
    let send = |update| drop(events.send(Event::Session(update)));
    let mut expected = None;
    loop {
        let order = queue.try_recv().or_else(|error| {
            expected.iter().filter(|_| error == mpsc::TryRecvError::Empty).for_each(|next| compiler.prewarm(next));
            queue.recv()
        });
        match order {
            Ok(Order::Run(_, _, cancelled)) if cancelled.load(Ordering::Relaxed) => {}
            Ok(Order::Run(generation, job, cancelled)) => {
                let report = &mut |progress| send(Update::Progress(generation, progress));
                let outcome = job(&mut compiler, TaskContext { cancelled: &cancelled, report });
                send(outcome.map_or(Update::Answered, |outcome| Update::Compiled(generation, Box::new(outcome))));
            }
            Ok(Order::Expect(next)) => expected = next,
            Err(_) => return,
        }
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        self.cancelled.store(true, Ordering::Relaxed);
    }
}

/// Waits, so that the workers and their files are gone before tfx is.
impl Drop for Runner {
    fn drop(&mut self) {
        self.orders = None;
        let _ = self.thread.take().map(JoinHandle::join);
    }
}
