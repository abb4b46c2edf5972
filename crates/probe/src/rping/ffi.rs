//! The C interface of `libhccl_plf.so` and `libascendcl.so`. No other module has unsafe code.
//!
//! Every call is sound if the libraries have the published signatures, which the types below repeat. Each
//! passes pointers to values that outlive it, and counts of exactly the values behind them.
#![allow(unsafe_code)]

use std::{
    ffi::{CStr, CString, c_char, c_void},
    marker::PhantomData,
    ptr::null_mut,
    time::Duration,
};

use anyhow::{Context as _, Result, anyhow, bail, ensure};
use libloading::os::unix::{Library, RTLD_GLOBAL, RTLD_NOW};

use super::{Settings, Transport, machine, watchdog::Watchdog};

pub(super) const MOST_TARGETS_IN_A_CALL: usize = 16;
/// Without the call that takes a timeout, a connection is tried for this long.
pub(super) const PLAIN_CONNECT: Duration = Duration::from_secs(120);
const AGAIN: u32 = 1;

type Handle = *mut c_void;

#[repr(C)]
struct InitAttr {
    mode: u32,
    port: u32,
    cards: u32,
    buffer_size: u32,
    service_level: u32,
    traffic_class: u32,
    address: *const c_char,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub(super) struct Target<'a> {
    source_port: u32,
    address_type: u32,
    service_level: u32,
    traffic_class: u32,
    port: u32,
    payload_length: u32,
    payload: [u8; 1500],
    source: *const c_char,
    destination: *const c_char,
    addresses: PhantomData<&'a CStr>,
}

#[repr(C)]
#[derive(Clone, Copy, Default)]
pub(super) struct Figures {
    pub sent: u32,
    pub received: u32,
    pub min: u32,
    pub max: u32,
    pub average: u32,
    pub state: u32,
    reserved: [u32; 5],
}

#[repr(C)]
struct AddConfig {
    connect_timeout_ms: u32,
    reserved: [u8; 32],
}

#[repr(C)]
struct InitConfig {
    length: u32,
    transaction: u32,
    transport: u32,
    reserved: [u32; 64],
}

#[repr(C)]
struct Jetty {
    id: u32,
    reserved: [u32; 63],
}

const _: () = assert!(size_of::<InitConfig>() == 268 && size_of::<Jetty>() == 256);
const _: () = assert!(size_of::<InitAttr>() == 32 && size_of::<Target>() == 1544);
const _: () = assert!(size_of::<Figures>() == 44 && size_of::<AddConfig>() == 36);

/// Calls the first of the named functions that the library has, and gives its name and result.
macro_rules! call {
    ($api:expr, $library:ident, $names:expr, $extra:expr, fn($($value:expr => $kind:ty),*) -> $result:ty) => {{
        // SAFETY: see the module's comment.
        let find = |name: &'static str| Some((name, *unsafe {
            $api.$library.get::<unsafe extern "C" fn($($kind),*) -> $result>(name.as_bytes()).ok()?
        }));
        let found = $names.into_iter().find_map(find);
        let (name, function) = found.with_context(|| format!("this CANN has no {}", $names[0]))?;
        (name, $api.watchdog.guard(name, $extra, || unsafe { function($($value),*) }))
    }};
    ($api:expr, $name:literal, $($value:expr => $kind:ty),*) => {
        call!($api, rping, [$name], Duration::ZERO, fn($($value => $kind),*) -> u32)
    };
}

/// It is leaked: the libraries' threads would not survive being unloaded.
pub(super) struct Api {
    acl: Library,
    rping: Library,
    watchdog: Watchdog,
}

impl Api {
    pub fn load(watchdog: Watchdog) -> Result<&'static Self> {
        let acl = open("libascendcl.so")?;
        // Some releases leave symbols of `libhccl_plf.so` to its siblings.
        let rping = open("libhccl_plf.so").or_else(|error| {
            ["libhccl.so", "libhcomm.so"].into_iter().flat_map(open).for_each(std::mem::forget);
            open("libhccl_plf.so").map_err(|_| error)
        })?;
        Ok(Box::leak(Box::new(Self { acl, rping, watchdog })))
    }

    /// Binds the calling thread to a card, and gives the name of its chip.
    pub fn select(&self, logical_id: u32) -> Result<String> {
        let (name, code) =
            call!(self, acl, ["aclrtSetDevice"], Duration::ZERO, fn(logical_id as i32 => i32) -> i32);
        ensure!(code == 0, "{name}({logical_id}) failed with code {code}");
        let (name, chip) = call!(self, acl, ["aclrtGetSocName"], Duration::ZERO, fn() -> *const c_char);
        ensure!(!chip.is_null(), "{name} gave no name");
        // SAFETY: the library returns a C string that it keeps.
        Ok(unsafe { CStr::from_ptr(chip) }.to_string_lossy().into_owned())
    }

    fn has(&self, name: &str) -> bool {
        // SAFETY: the address is not used.
        unsafe { self.rping.get::<*mut c_void>(name.as_bytes()) }.is_ok()
    }
}

fn open(file: &str) -> Result<Library> {
    let path = machine::library(file).unwrap_or(file.into());
    // SAFETY: runs the initialisers of the vendor's library, which the user asked for.
    unsafe { Library::open(Some(&path), RTLD_NOW | RTLD_GLOBAL) }
        .map_err(|error| anyhow!("cannot load CANN ({:#}); {}", anyhow!(error), machine::SOURCE_CANN))
}

/// An initialised card. The raw handle keeps it on the thread that selected the card, as the library demands.
pub(super) struct Context {
    api: &'static Api,
    handle: Handle,
    address: &'static CStr,
    ub: bool,
    pub settings: Settings,
    transport: Transport,
}

impl Context {
    pub fn new(
        api: &'static Api,
        id: u32,
        address: &str,
        ub: bool,
        buffer: u32,
        settings: Settings,
        transport: Transport,
    ) -> Result<Self> {
        // Leaked, since the library may keep the pointer. A process makes one context.
        let address: &CStr = Box::leak(CString::new(address)?.into_boxed_c_str());
        let mut attributes = InitAttr {
            mode: ub.into(),
            port: settings.port.into(),
            cards: 128,
            buffer_size: buffer,
            // Replies use these, and not the probe's.
            service_level: settings.service_level.into(),
            traffic_class: settings.traffic_class.into(),
            address: address.as_ptr(),
        };
        let mut handle = null_mut();
        let (transaction, plane) = match transport {
            Transport::Datagram => (4, 2),
            Transport::ConnectedRtp => (2, 0),
            Transport::ConnectedCtp => (2, 1),
        };
        let length = size_of::<InitConfig>() as u32;
        let mut config = InitConfig { length, transaction, transport: plane, reserved: [0; 64] };
        // The newer call comes first, since it fails where the older one would silently do nothing.
        check(if api.has("HccnRpingInitWithCfg") || transport.is_connected() {
            call!(api, "HccnRpingInitWithCfg", id => u32, &mut attributes => *mut InitAttr,
                &mut config => *mut InitConfig, &mut handle => *mut Handle)
        } else {
            call!(api, "HccnRpingInit", id => u32, &mut attributes => *mut InitAttr, &mut handle => *mut Handle)
        })?;
        ensure!(!handle.is_null(), "HccnRpingInit did nothing: this card or this CANN lacks the mode");
        Ok(Self { api, handle, address, ub, settings, transport })
    }

    /// A connection binds the client to one target.
    pub fn targets_in_a_batch(&self) -> usize {
        if self.transport.is_connected() { 1 } else { MOST_TARGETS_IN_A_CALL }
    }

    /// The id of the card's UB queue. RoCE has none, and older releases do not tell.
    pub fn jetty(&self) -> Result<Option<u32>> {
        if !self.ub || !self.api.has("HccnRpingGetCtxInfo") {
            return Ok(None);
        }
        let (mut handle, mut jetty) = (self.handle, Jetty { id: 0, reserved: [0; 63] });
        let mut place = &raw mut jetty;
        check(call!(self.api, "HccnRpingGetCtxInfo", &mut handle => *mut Handle, 0 => u32,
            &mut place => *mut *mut Jetty, size_of::<Jetty>() as u32 => u32))?;
        Ok(Some(jetty.id))
    }

    pub fn target<'a>(&self, destination: &'a CStr, source_port: u16, tag: &[u8]) -> Target<'a> {
        let mut payload = [0; 1500];
        payload[..tag.len()].copy_from_slice(tag);
        Target {
            source_port: source_port.into(),
            address_type: self.ub.into(),
            service_level: self.settings.service_level.into(),
            traffic_class: self.settings.traffic_class.into(),
            port: self.settings.port.into(),
            // The library copies the payload before it checks the length.
            payload_length: u32::from(self.settings.payload_bytes).clamp(tag.len() as u32, 1500),
            payload,
            source: self.address.as_ptr(),
            destination: destination.as_ptr(),
            addresses: PhantomData,
        }
    }

    /// One at a time, because the library stops at the first failure. False if no connection was made.
    pub fn add(&self, mut target: Target) -> Result<bool> {
        let (timed, timeout) =
            (["HccnRpingAddTargetWithCfg", "HccnRpingAddTargetV2"], self.settings.connect_timeout);
        let mut config = AddConfig { connect_timeout_ms: timeout.as_millis() as u32, reserved: [0; 32] };
        let result = if timed.iter().any(|name| self.api.has(name)) {
            call!(self.api, rping, timed, timeout, fn(self.handle => Handle, 1 => u32,
                &mut target => *mut Target, &mut config => *mut AddConfig) -> u32)
        } else {
            call!(self.api, rping, ["HccnRpingAddTarget"], PLAIN_CONNECT,
                fn(self.handle => Handle, 1 => u32, &mut target => *mut Target) -> u32)
        };
        if result.1 == 2 { Ok(false) } else { check(result).map(|()| true) }
    }

    pub fn connection_timed_out(&self, mut target: Target) -> Result<bool> {
        let mut state = 0;
        check(call!(self.api, "HccnRpingGetTarget", self.handle => Handle, 1 => u32,
            &mut target => *mut Target, &mut state => *mut u32))?;
        Ok(state == 3)
    }

    pub fn start(&self, packets: u32, interval_ms: u32, timeout_ms: u32) -> Result<()> {
        check(call!(self.api, "HccnRpingBatchPingStart", self.handle => Handle,
            packets => u32, interval_ms => u32, timeout_ms => u32))
    }

    /// `None` while the card is still sending.
    pub fn results(&self, targets: &mut [Target]) -> Result<Option<Vec<Figures>>> {
        let mut figures = vec![Figures::default(); targets.len()];
        let result = call!(self.api, "HccnRpingGetResult", self.handle => Handle, targets.len() as u32 => u32,
            targets.as_mut_ptr() => *mut Target, figures.as_mut_ptr() => *mut Figures);
        if result.1 == AGAIN { Ok(None) } else { check(result).map(|()| Some(figures)) }
    }

    /// Empty in a release that keeps none, and over a connection.
    pub fn payloads(&self) -> Result<Vec<u8>> {
        let (mut start, mut length) = (null_mut(), 0);
        if self.api.has("HccnRpingGetPayload") && !self.transport.is_connected() {
            check(call!(self.api, "HccnRpingGetPayload", self.handle => Handle,
                &mut start => *mut *mut u8, &mut length => *mut u32))?;
        }
        // SAFETY: the library's buffer has this length until the next call, and is copied before that.
        Ok(if start.is_null() { &[] } else { unsafe { std::slice::from_raw_parts(start, length as usize) } }
            .to_vec())
    }

    pub fn stop(&self) -> Result<()> {
        check(call!(self.api, "HccnRpingBatchPingStop", self.handle => Handle))
    }

    pub fn remove(&self, targets: &mut [Target]) -> Result<()> {
        check(call!(self.api, "HccnRpingRemoveTarget", self.handle => Handle, targets.len() as u32 => u32,
            targets.as_mut_ptr() => *mut Target))
    }

    pub fn close(self) -> Result<()> {
        check(call!(self.api, "HccnRpingDeinit", self.handle => Handle))
    }
}

fn check((name, code): (&str, u32)) -> Result<()> {
    match code {
        0 => Ok(()),
        AGAIN => bail!("{name} says to try again"),
        3 => bail!("{name} refused a parameter"),
        4 => bail!("{name} ran out of memory"),
        _ => bail!("{name} failed with code {code}; the reason is in CANN's plog"),
    }
}
