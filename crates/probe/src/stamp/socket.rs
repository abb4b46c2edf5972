//! A UDP socket that tells when the kernel received each packet, its TTL, and how many it had no room for.

use std::{
    fs,
    io::{self, IoSliceMut},
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, UdpSocket},
    os::{fd::AsRawFd, unix::fs::MetadataExt},
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use nix::sys::socket::{ControlMessageOwned, MsgFlags, SockaddrStorage, recvmsg, setsockopt, sockopt};
use rustix::{
    event::{PollFd, PollFlags, poll},
    net::sockopt as more_options,
};

use super::packet::Stamp;

pub(super) const FULL_TTL: u8 = 255;
pub(super) const LARGEST_DATAGRAM: usize = 1 << 16;
/// Loopback and IPoIB claim far more than any switch carries.
const LARGEST_MTU: u32 = 9216;
const TIME_EXCEEDED_V4: u8 = 11;
const TIME_EXCEEDED_V6: u8 = 3;

/// Where and how a socket sends.
#[derive(Clone, Debug)]
pub struct Binding {
    pub address: IpAddr,
    /// Keeps the routing table from choosing another.
    pub interface: Option<String>,
    pub dscp: u8,
}

pub(super) struct Socket {
    udp: UdpSocket,
    pub local: SocketAddr,
}

pub(super) struct Datagram {
    pub length: usize,
    /// For a router's complaint: where the packet was going.
    pub peer: SocketAddr,
    pub arrived: Stamp,
    pub ttl: u8,
    /// The router at which the packet's TTL ran out.
    pub expired_at: Option<IpAddr>,
}

impl Socket {
    pub fn bind(binding: &Binding, port: u16) -> Result<Self> {
        let wanted = SocketAddr::new(binding.address, port);
        ensure!(is_one_host(wanted.ip()), "{} is not the address of one interface", wanted.ip());
        let udp = UdpSocket::bind(wanted).with_context(|| format!("cannot listen on {wanted}"))?;
        let socket = Self { local: udp.local_addr()?, udp };
        socket.configure(binding).with_context(|| format!("cannot set up the socket on {wanted}"))?;
        Ok(socket)
    }

    /// Large probes must not be split up, or they would pass a link whose MTU is too small.
    fn configure(&self, binding: &Binding) -> Result<()> {
        let (udp, class) = (&self.udp, i32::from(binding.dscp) << 2);
        udp.set_nonblocking(true)?;
        setsockopt(udp, sockopt::ReceiveTimestampns, &true)?;
        setsockopt(udp, sockopt::RcvBuf, &(4 << 20))?;
        if let Some(interface) = &binding.interface {
            let pinned = setsockopt(udp, sockopt::BindToDevice, &interface.into());
            pinned
                .with_context(|| format!("cannot keep to {interface}, which needs root before Linux 5.7"))?;
        }
        if self.local.is_ipv4() {
            setsockopt(udp, sockopt::Ipv4RecvTtl, &true)?;
            setsockopt(udp, sockopt::Ipv4Tos, &class)?;
            more_options::set_ip_mtu_discover(udp, more_options::Ipv4PathMtuDiscovery::PROBE)?;
        } else {
            setsockopt(udp, sockopt::Ipv6RecvHopLimit, &true)?;
            setsockopt(udp, sockopt::Ipv6TClass, &class)?;
            setsockopt(udp, sockopt::Ipv6DontFrag, &true)?;
            more_options::set_ipv6_mtu_discover(udp, more_options::Ipv6PathMtuDiscovery::PROBE)?;
        }
        self.set_ttl(FULL_TTL)
    }

    pub fn set_ttl(&self, ttl: u8) -> Result<()> {
        Ok(match self.local {
            SocketAddr::V4(_) => setsockopt(&self.udp, sockopt::Ipv4Ttl, &ttl.into()),
            SocketAddr::V6(_) => setsockopt(&self.udp, sockopt::Ipv6Ttl, &ttl.into()),
        }?)
    }

    /// Off except during a trace: each complaint also makes the next send fail.
    pub fn hear_routers(&self, on: bool) -> Result<()> {
        match self.local {
            SocketAddr::V4(_) => setsockopt(&self.udp, sockopt::Ipv4RecvErr, &on),
            SocketAddr::V6(_) => setsockopt(&self.udp, sockopt::Ipv6RecvErr, &on),
        }?;
        Ok(self.udp.take_error().map(drop)?)
    }

    pub fn send(&self, packet: &[u8], to: SocketAddr) -> io::Result<()> {
        match self.udp.send_to(packet, to) {
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                let _ = poll(
                    &mut [PollFd::new(&self.udp, PollFlags::OUT)],
                    crate::stop::TICK.try_into().ok().as_ref(),
                );
                self.udp.send_to(packet, to).map(drop)
            }
            result => result.map(drop),
        }
    }

    pub fn receive(&self, buffer: &mut [u8]) -> Option<Datagram> {
        self.read(buffer, MsgFlags::empty())
    }

    pub fn receive_complaint(&self, buffer: &mut [u8]) -> Option<Datagram> {
        self.read(buffer, MsgFlags::MSG_ERRQUEUE)
    }

    fn read(&self, buffer: &mut [u8], flags: MsgFlags) -> Option<Datagram> {
        let (mut parts, mut control) = ([IoSliceMut::new(buffer)], vec![0; 256]);
        let message = recvmsg(self.udp.as_raw_fd(), &mut parts, Some(&mut control), flags).ok()?;
        let (length, peer) = (message.bytes, address(message.address.as_ref()?)?);
        let mut datagram = Datagram { length, peer, arrived: Stamp::now(), ttl: 0, expired_at: None };
        for note in message.cmsgs().ok()? {
            match note {
                ControlMessageOwned::ScmTimestampns(time) => datagram.arrived = Stamp::at(time.into()),
                ControlMessageOwned::Ipv4Ttl(ttl) | ControlMessageOwned::Ipv6HopLimit(ttl) => {
                    datagram.ttl = ttl as u8;
                }
                ControlMessageOwned::Ipv4RecvErr(error, Some(router))
                    if error.ee_type == TIME_EXCEEDED_V4 =>
                {
                    datagram.expired_at = Some(router.sin_addr.s_addr.to_ne_bytes().into());
                }
                ControlMessageOwned::Ipv6RecvErr(error, Some(router))
                    if error.ee_type == TIME_EXCEEDED_V6 =>
                {
                    datagram.expired_at = Some(router.sin6_addr.s6_addr.into());
                }
                _ => {}
            }
        }
        Some(datagram)
    }

    /// The largest payload that this host would send to the target in one piece.
    pub fn largest_payload(&self, target: SocketAddr) -> io::Result<usize> {
        let udp = UdpSocket::bind((self.local.ip(), 0))?;
        udp.connect(target)?;
        let (mtu, headers) = match target {
            SocketAddr::V4(_) => (more_options::ip_mtu(&udp)?, 28),
            SocketAddr::V6(_) => (more_options::ipv6_mtu(&udp)?, 48),
        };
        Ok(mtu.min(LARGEST_MTU).saturating_sub(headers) as usize)
    }
}

/// Waits for a packet or a complaint, and says which sockets have one.
pub(super) fn ready<'s>(sockets: impl IntoIterator<Item = &'s Socket>, wait: Duration) -> Vec<usize> {
    let mut polled: Vec<_> =
        sockets.into_iter().map(|socket| PollFd::new(&socket.udp, PollFlags::IN)).collect();
    // A signal only makes the wait shorter.
    let _ = poll(&mut polled, wait.try_into().ok().as_ref());
    (0..polled.len()).filter(|&at| !polled[at].revents().is_empty()).collect()
}

/// The packets that the sockets had no room for, since they were opened. `SO_RXQ_OVFL` would tell only with
/// the next packet that fits, and at the end of a round there is none.
pub(super) fn overflow<'s>(sockets: impl IntoIterator<Item = &'s Socket>) -> u32 {
    let inode = |socket: &Socket| fs::metadata(format!("/proc/self/fd/{}", socket.udp.as_raw_fd()));
    let ours: Vec<_> = sockets.into_iter().flat_map(inode).map(|file| file.ino().to_string()).collect();
    let tables =
        String::from_iter(["/proc/net/udp", "/proc/net/udp6"].into_iter().flat_map(fs::read_to_string));
    let drops = tables.lines().filter_map(|row| match row.split_whitespace().collect::<Vec<_>>()[..] {
        [.., inode, _, _, drops] if ours.iter().any(|own| own == inode) => drops.parse().ok(),
        _ => None,
    });
    drops.fold(0, u32::saturating_add)
}

pub(super) fn is_one_host(address: IpAddr) -> bool {
    !(address.is_unspecified() || address.is_multicast() || address == Ipv4Addr::BROADCAST)
}

/// The address that this host would reach the target from. Nothing is sent.
pub fn source_for(target: SocketAddr) -> Result<IpAddr> {
    ensure!(is_one_host(target.ip()) && target.port() != 0, "{target} is not the address of one reflector");
    let any: IpAddr =
        if target.is_ipv4() { Ipv4Addr::UNSPECIFIED.into() } else { Ipv6Addr::UNSPECIFIED.into() };
    let udp = UdpSocket::bind((any, 0))?;
    udp.connect(target).with_context(|| format!("there is no way to {target}"))?;
    Ok(udp.local_addr()?.ip())
}

pub(crate) fn address(raw: &SockaddrStorage) -> Option<SocketAddr> {
    let v4 = raw.as_sockaddr_in().map(|v4| SocketAddr::new(v4.ip().into(), v4.port()));
    v4.or_else(|| raw.as_sockaddr_in6().map(|v6| SocketAddr::new(v6.ip().into(), v6.port())))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn packets_that_find_no_room_are_counted_though_none_follows() {
        let binding = Binding { address: Ipv4Addr::LOCALHOST.into(), interface: None, dscp: 0 };
        let [full, other] = [(); 2].map(|()| Socket::bind(&binding, 0).unwrap());
        setsockopt(&full.udp, sockopt::RcvBuf, &1).unwrap();
        (0..50).for_each(|_| other.send(&[0; 1000], full.local).unwrap());
        assert!(overflow([&full]) > 0);
        assert_eq!(overflow([&other]), 0);
    }
}
