//! Handling a signal, and the registers of the thread that it has interrupted.

use std::ffi::c_int;

#[cfg(target_arch = "x86_64")]
pub(super) const SYSCALL: [u8; 2] = [0x0f, 0x05];
#[cfg(target_arch = "aarch64")]
const SYSCALL: [u8; 4] = 0xd400_0001_u32.to_le_bytes();

/// What the system passes to a handler. Changes to it take effect when the handler returns.
#[repr(transparent)]
pub(crate) struct Context(*mut libc::ucontext_t);

pub(super) type Handler = extern "C" fn(c_int, *mut libc::siginfo_t, Context);

/// The handler must make only calls that are safe in one. No other signal interrupts it.
pub(super) fn handle(signal: c_int, handler: Handler) {
    // SAFETY: zeros are a valid `sigaction`, and the handler has the form that `SA_SIGINFO` asks for.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        action.sa_sigaction = (handler as *const ()).addr();
        action.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK | libc::SA_RESTART;
        libc::sigfillset(&mut action.sa_mask);
        libc::sigaction(signal, &action, std::ptr::null_mut());
    }
}

impl Context {
    fn saved(&mut self) -> &mut libc::ucontext_t {
        // SAFETY: only the system makes a `Context`, for one handler's use.
        unsafe { &mut *self.0 }
    }

    /// Of the instruction that runs next.
    pub(super) fn address(&mut self) -> u64 {
        #[cfg(target_arch = "x86_64")]
        return *self.register(libc::REG_RIP) as u64;
        #[cfg(target_arch = "aarch64")]
        return self.saved().uc_mcontext.pc;
    }

    /// Whether the signal has woken the thread from a system call, which then starts again or returns `EINTR`.
    pub(super) fn was_asleep(&mut self) -> bool {
        #[cfg(target_arch = "x86_64")]
        return self.is_at(&SYSCALL) || *self.register(libc::REG_RAX) == -i64::from(libc::EINTR);
        #[cfg(target_arch = "aarch64")]
        return self.is_at(&SYSCALL)
            || self.saved().uc_mcontext.regs[0] as i64 == -i64::from(libc::EINTR);
    }

    /// Whether the next instruction starts with these bytes. No shorter instruction may start as they do.
    pub(super) fn is_at(&mut self, bytes: &[u8]) -> bool {
        let next = std::ptr::with_exposed_provenance::<u8>(self.address() as usize);
        // SAFETY: each byte that is read belongs to an instruction that is about to run.
        bytes.iter().enumerate().all(|(at, &byte)| unsafe { next.add(at).read_volatile() } == byte)
    }

    /// The interrupted code may be about to read `errno`.
    pub(super) fn keeping_errno(&self, work: impl FnOnce()) {
        // SAFETY: the pointer is to this thread's own variable.
        unsafe {
            let errno = libc::__errno_location().read();
            work();
            libc::__errno_location().write(errno);
        }
    }
}

#[cfg(target_arch = "x86_64")]
impl Context {
    /// # Safety
    /// It must be the last argument of a handler that is running.
    pub(crate) unsafe fn new(context: *mut std::ffi::c_void) -> Self {
        Self(context.cast())
    }

    pub(super) fn register(&mut self, which: c_int) -> &mut i64 {
        &mut self.saved().uc_mcontext.gregs[which as usize]
    }

    pub(super) fn blocks(&mut self, signal: c_int) -> bool {
        // SAFETY: the set is the system's.
        unsafe { libc::sigismember(&self.saved().uc_sigmask, signal) == 1 }
    }
}
