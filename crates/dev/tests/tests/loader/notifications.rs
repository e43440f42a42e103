//! Tests of the callbacks for an object's destruction, for errors and for builds. None may run
//! inside the application's call, since the application may hold a lock that the callback takes. A
//! *gate* is a user event that holds commands back.

use std::ffi::{c_char, c_void};
use std::ptr::{null, null_mut};
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use sluice_tests::sys::*;
use sluice_tests::{Buffer, Cl, Devices, Host, Program, Queue, call, check, create, test};

use crate::kernels::{RUNAWAYS, counter};

type Closure = Box<dyn FnOnce() + Send>;

/// The `user_data` for [`run`].
fn data(closure: impl FnOnce() + Send + 'static) -> *mut c_void {
    Box::into_raw(Box::new(Box::new(closure) as Closure)).cast()
}

extern "C" fn run(_: *mut c_void, data: *mut c_void) {
    // SAFETY: it came from `data`, and each callback here is called once.
    (unsafe { Box::from_raw(data.cast::<Closure>()) })();
}

fn on_destruction<T>(buffer: &Buffer<T>, data: *mut c_void) {
    check!(clSetMemObjectDestructorCallback(buffer.raw(), Some(run), data));
}

/// The application holds this while it calls the driver, and its callbacks take it.
static LOCK: Mutex<()> = Mutex::new(());

/// Makes `calls` under the lock. They are given the data of a callback that they must make due.
fn under_the_lock(calls: impl FnOnce(*mut c_void)) {
    let (sender, called) = mpsc::channel();
    let held = LOCK.lock().unwrap();
    calls(data(move || {
        drop(LOCK.lock());
        sender.send(()).unwrap();
    }));
    drop(held);
    called.recv().unwrap();
}

test!(a_destructor_can_take_a_lock_that_is_held_during_any_call);
fn a_destructor_can_take_a_lock_that_is_held_during_any_call(cl: &Cl) {
    let (kernel, _count) = counter(cl);
    for _ in 0..20 {
        under_the_lock(|data| on_destruction(&cl.zeroed::<i32>(1), data));
        // The last use ends in `clSetUserEventStatus`, is discarded there, or ends in `clFinish`.
        for (status, is_kernel) in [(CL_COMPLETE, false), (-1, false), (CL_COMPLETE, true)] {
            under_the_lock(|data| {
                let (buffer, gate) = (cl.zeroed::<i32>(1), cl.gate());
                on_destruction(&buffer, data);
                if is_kernel {
                    cl.queue.launch(kernel.args(&[&buffer]), 1, &[&gate]);
                } else {
                    cl.queue.write(&buffer, 0, Host::new([1]), &[&gate]);
                }
                drop(buffer);
                gate.set(status);
                cl.queue.finish();
            });
        }
    }
    under_the_lock(|data| {
        let context = create!(clCreateContext(null(), 1, &cl.device, None, null_mut()));
        check!(clSetContextDestructorCallback(context, Some(run), data));
        check!(clReleaseContext(context));
    });
}

fn source(cl: &Cl, text: &std::ffi::CStr) -> Program {
    Program::from_raw(create!(clCreateProgramWithSource(cl.context, 1, &text.as_ptr(), null())))
}

test!(so_can_the_callback_of_a_build.only(Devices::Cpu));
fn so_can_the_callback_of_a_build(cl: &Cl) {
    let program = source(cl, c"kernel void run(void) {}");
    under_the_lock(|data| check!(clBuildProgram(program.0, 0, null(), null(), Some(run), data)));
    let broken = source(cl, c"?");
    under_the_lock(|data| {
        let result = call!(clBuildProgram(broken.0, 0, null(), null(), Some(run), data));
        assert_eq!(result, CL_BUILD_PROGRAM_FAILURE);
    });
}

test!(
    so_can_the_callback_for_errors
        .only(Devices::Cpu)
        .with(&[(sluice_tests::setting::CHILD_MEMORY, "1M")])
);
fn so_can_the_callback_for_errors(cl: &Cl) {
    extern "C" fn hear(_: *const c_char, _: *const c_void, _: usize, data: *mut c_void) {
        run(null_mut(), data);
    }
    under_the_lock(|data| {
        let context = create!(clCreateContext(null(), 1, &cl.device, Some(hear), data));
        let queue = Queue::new(context, cl.device, &[0]);
        let cl = Cl { context, queue, devices: cl.devices.clone(), ..*cl };
        let _children = cl.device_queue(CL_QUEUE_ON_DEVICE_DEFAULT);
        cl.queue.launch(&cl.kernel(RUNAWAYS[0]), 1, &[]).wait_for_failure();
    });
}

test!(a_call_waits_for_the_destructors_that_do_not_block);
fn a_call_waits_for_the_destructors_that_do_not_block(cl: &Cl) {
    static DESTROYED: AtomicUsize = AtomicUsize::new(0);
    let watched = || {
        let buffer = cl.zeroed::<i32>(1);
        on_destruction(
            &buffer,
            data(|| {
                // The destructor takes long enough that a call which did not wait would show.
                std::thread::sleep(Duration::from_millis(1));
                DESTROYED.fetch_add(1, SeqCst);
            }),
        );
        buffer
    };
    for round in 0..10 {
        drop(watched());
        assert_eq!(DESTROYED.load(SeqCst), 2 * round + 1);
        let gate = cl.gate();
        cl.queue.write(&watched(), 0, Host::new([1]), &[&gate]);
        gate.open();
        cl.queue.finish();
        assert_eq!(DESTROYED.load(SeqCst), 2 * round + 2);
    }
}

/// Releases `buffer` with a destructor that blocks until the sender is dropped.
fn release_blocked(buffer: Buffer<u8>) -> mpsc::Sender<()> {
    let (sender, receiver) = mpsc::channel::<()>();
    on_destruction(&buffer, data(move || _ = receiver.recv()));
    sender
}

fn notice_destruction(buffer: &Buffer<u8>) -> Receiver<()> {
    let (sender, receiver) = mpsc::channel();
    on_destruction(buffer, data(move || sender.send(()).unwrap()));
    receiver
}

test!(a_destructor_that_blocks_keeps_its_handle_and_its_parent_but_holds_up_no_other);
fn a_destructor_that_blocks_keeps_its_handle_and_its_parent_but_holds_up_no_other(cl: &Cl) {
    let whole = cl.zeroed::<u8>(256);
    let (part, whole_is_gone) = (whole.part(0..128), notice_destruction(&whole));
    let handle = part.raw();
    drop(whole);
    let _others = Vec::from_iter((0..100).map(|_| release_blocked(cl.zeroed(1))));
    let blocked = release_blocked(part);

    let later = Vec::from_iter((0..100).map(|_| cl.zeroed::<u8>(1)));
    assert!(later.iter().all(|buffer| buffer.raw() != handle));
    let later_is_gone = notice_destruction(&later[0]);
    drop(later);
    later_is_gone.recv().unwrap();
    assert!(whole_is_gone.try_recv().is_err());
    drop(blocked);
    whole_is_gone.recv().unwrap();
}
