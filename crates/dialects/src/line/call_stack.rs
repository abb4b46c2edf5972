//! Reduces a list of frames to what is alike for processes that stand in the same place.

use std::sync::LazyLock;

use rootrank_facts::{Stack, paths::base_name};
use rustc_hash::FxHashSet;

use super::frames::Frame;

/// They deliver a signal or an abort, as does everything that they call. Leading underscores are left out.
const MESSENGERS: &str = "<signal handler called>,restore_rt,kernel_rt_sigreturn,sigaction,killpg,raise,gsignal,\
    abort,pthread_kill,pthread_kill_implementation,assert_fail,cxa_throw,cxa_rethrow,std::terminate,MPID_Abort,\
    MPIR_Handle_fatal_error,MPIR_Assert_fail,MPL_backtrace_show,ompi_mpi_abort,ucs_handle_error,\
    ucs_error_signal_handler,ucs_debug_print_backtrace,ucs_fatal_error_message,ucs_fatal_error_format,\
    for__signal_handl,for__signal_handler,for__issue_diagnos,for_emit_diagnost,gfortran_runtime_error,\
    gfortran_runtime_error_at,gfortran_error_stop_string,gfortran_error_stop_numeric,PetscSignalHandlerDefault";

/// The calls that can wait for another rank. Users' own routines often begin with `mpi_` too.
const MPI_CALLS: &str = "allgather,allgatherv,allreduce,alltoall,alltoallv,alltoallw,barrier,bcast,bsend,\
    cart_create,cart_sub,comm_accept,comm_connect,comm_create,comm_create_group,comm_disconnect,comm_dup,comm_free,\
    comm_spawn,comm_split,comm_split_type,exscan,file_close,file_open,file_read_all,file_read_at_all,file_set_view,\
    file_sync,file_write_all,file_write_at_all,finalize,gather,gatherv,improbe,init,init_thread,intercomm_create,\
    intercomm_merge,iprobe,irecv,isend,mprobe,mrecv,neighbor_allgather,neighbor_allgatherv,neighbor_alltoall,\
    neighbor_alltoallv,neighbor_alltoallw,probe,recv,reduce,reduce_scatter,reduce_scatter_block,rsend,scan,scatter,\
    scatterv,send,sendrecv,sendrecv_replace,ssend,test,testall,testany,testsome,wait,waitall,waitany,waitsome,\
    win_allocate,win_allocate_shared,win_complete,win_create,win_fence,win_flush,win_flush_all,win_free,win_lock,\
    win_lock_all,win_start,win_unlock,win_unlock_all,win_wait";

/// How the waiting functions of `torch.distributed` begin.
const TORCH_CALLS: &str = "all_gather,all_reduce,all_to_all,barrier,batch_isend_irecv,broadcast,gather,\
    init_process_group,irecv,isend,monitored_barrier,new_group,recv,reduce,scatter,send";

/// How those of NCCL and HCCL go on after the library's name.
const LIBRARY_CALLS: &str = "AllGather,AllReduce,AlltoAll,Barrier,BatchSendRecv,Bcast,Broadcast,CommInit,CommSplit,GroupEnd,Recv,Reduce,Send";

/// They fetch a value from the card, as `.item()` and `.cpu()` do, and so wait for all its earlier work.
const CARD_COPIES: &str = "THPVariable_item,_local_scalar_dense,_local_scalar_dense_cuda,memcpy_and_sync,cudaMemcpy,\
    cudaMemcpyAsync,cuMemcpyDtoH_v2,cuMemcpyDtoHAsync_v2,hipMemcpy,hipMemcpyWithStream,aclrtMemcpy";

static KNOWN: LazyLock<[FxHashSet<&str>; 3]> =
    LazyLock::new(|| [MESSENGERS, MPI_CALLS, CARD_COPIES].map(|names| names.split(',').collect()));

/// How many of these frames, innermost first, only deliver a signal or an abort.
pub fn messengers(frames: &[Frame]) -> usize {
    frames.iter().rposition(is_messenger).map_or(0, |at| at + 1)
}

/// `frames` are innermost first, without the messengers.
pub fn stack(mut frames: &[Frame], sampled: bool) -> Stack {
    if !sampled {
        frames = &frames[frames.iter().take_while(|frame| is_trampoline(frame)).count()..];
    }
    let [mut names, mut modules, mut places] = [(); 3].map(|()| Vec::<String>::with_capacity(frames.len()));
    let outermost = frames.iter().enumerate().rev().find_map(|(at, frame)| Some((at, communication(frame)?)));
    let waits_in = outermost.or_else(|| backward(frames)).map(|(at, name)| {
        names.push(name.clone());
        modules.push(base_name(&frames[at].module).into());
        places.push(String::new());
        frames = &frames[at + 1..];
        name
    });
    for frame in frames {
        let module = base_name(&frame.module);
        let known = !frame.function.is_empty();
        if known || !module.is_empty() && names.last().is_none_or(|last| last != module) {
            names.push(if known { frame.function.clone() } else { module.into() });
            modules.push(module.into());
            let place = frame.place.as_ref().map(|(file, line)| format!("{}:{line}", base_name(file)));
            places.push(place.unwrap_or_default());
        }
    }
    if places.iter().all(String::is_empty) {
        places.clear();
    }
    Stack {
        sampled,
        waits_in,
        frames: names.into(),
        modules: modules.into(),
        places: places.into(),
        ..Stack::default()
    }
}

fn is_python(frame: &Frame) -> bool {
    frame.module.ends_with(".py")
}

fn is_messenger(frame: &Frame) -> bool {
    let name = frame.function.strip_prefix("__GI_").unwrap_or(&frame.function).trim_start_matches('_');
    !is_python(frame) && (KNOWN[0].contains(name) || mpi_name(name).is_some_and(|call| call == "abort"))
}

/// Where the kernel entered a signal handler, in a C library without symbols.
fn is_trampoline(frame: &Frame) -> bool {
    let module = base_name(&frame.module);
    frame.function.is_empty()
        && ["libc.so", "libc-", "libpthread", "libucs.", "linux-vdso"]
            .iter()
            .any(|name| module.starts_with(name))
}

fn communication(frame: &Frame) -> Option<String> {
    let name = frame.function.as_str();
    let begins = |list: &str, name: &str| list.split(',').any(|call| name.starts_with(call));
    if is_python(frame) {
        let of_device = ["cuda/", "npu/", "xpu/"].iter().any(|folder| frame.module.contains(folder));
        let waits = frame.module.ends_with("distributed_c10d.py") && begins(TORCH_CALLS, name)
            || name == "synchronize" && frame.module.contains("torch") && of_device;
        return waits.then(|| name.into());
    }
    // py-spy leaves only the method's name of Cython's symbol.
    let method = || frame.module.contains("mpi4py/MPI").then(|| name.to_ascii_lowercase());
    if let Some(call) = mpi_name(name).or_else(method).filter(|call| KNOWN[1].contains(call.as_str())) {
        return Some(format!("MPI_{}{}", call[..1].to_ascii_uppercase(), &call[1..]));
    }
    if name.starts_with("c10d::") && name.contains("Work") && name.ends_with("::wait") {
        return Some("Work.wait".into());
    }
    let is_copy = name.rsplit(':').next().is_some_and(|call| KNOWN[2].contains(call));
    if is_copy || name.contains("Synchronize") && begins("cuda,cuCtx,cuStream,cuEvent,hip,aclrt", name) {
        return Some("synchronize".into());
    }
    let name = name.strip_prefix('p').unwrap_or(name);
    let call = name.strip_prefix("nccl").or(name.strip_prefix("Hccl"))?;
    begins(LIBRARY_CALLS, call).then(|| name.into())
}

/// DDP reduces inside the autograd engine, where a Python stack ends. With Python frames further in, the
/// process is at work in a hook instead.
fn backward(frames: &[Frame]) -> Option<(usize, String)> {
    let is_engine = |frame: &Frame| {
        matches!(frame.function.as_str(), "backward" | "_engine_run_backward")
            && (frame.module.contains("torch/autograd/") || frame.module.ends_with("torch/_tensor.py"))
    };
    let python = frames.iter().enumerate().filter(|(_, frame)| is_python(frame));
    python.take_while(|(_, frame)| is_engine(frame)).last().map(|(at, _)| (at, "backward".into()))
}

/// The lower-case name without `MPI_`, for a symbol of the C, profiling, Fortran or mpi4py interface.
fn mpi_name(symbol: &str) -> Option<String> {
    let is_mpi =
        |at| symbol.as_bytes().get(at..at + 3).is_some_and(|three| three.eq_ignore_ascii_case(b"mpi"));
    crate::text::places(symbol.as_bytes(), *b"mM").find(|&at| is_mpi(at))?;
    let symbol = symbol.to_ascii_lowercase();
    // Cython writes `__pyx_pw_6mpi4py_3MPI_4Comm_207allreduce`.
    if let Some(path) = crate::text::after(&symbol, "pyx_pw_6mpi4py_3mpi_") {
        let (_, method) = path.split_once('_')?;
        return Some(method.trim_start_matches(|c: char| c.is_ascii_digit()).into());
    }
    let name = ["pmpi_", "mpi_", "ompi_"].iter().find_map(|prefix| symbol.strip_prefix(prefix))?;
    let name = name.trim_end_matches('_');
    Some(["_f08ts", "_f08", "_f", "_c"].iter().find_map(|end| name.strip_suffix(end)).unwrap_or(name).into())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each frame is `function` or `function module`, with `?` for an unknown function.
    fn check(frames: &str, expected: &str, waits: bool) {
        let frame = |text: &str| {
            let (function, module) = text.split_once(' ').unwrap_or((text, ""));
            Frame { index: None, function: function.replace('?', ""), module: module.into(), place: None }
        };
        let frames: Vec<_> = frames.split(", ").map(frame).collect();
        let stack = stack(&frames[messengers(&frames)..], false);
        assert_eq!(stack.frames.join(", "), expected);
        assert_eq!(stack.modules.len(), stack.frames.len());
        assert_eq!(stack.waits_in.as_ref(), stack.frames.first().filter(|_| waits));
    }

    #[test]
    fn the_outermost_mpi_call_hides_what_is_inside() {
        check(
            "raise, abort, MPID_Abort, PMPI_Alltoallv, pmpi_alltoallv__, swap",
            "MPI_Alltoallv, swap",
            true,
        );
        check("poll, PMPI_Bcast_c, __pyx_pw_6mpi4py_3MPI_4Comm_207allreduce, f", "MPI_Allreduce, f", true);
        check("PMPI_Recv, allreduce mpi4py/MPI.cpython-311.so, f a.py", "MPI_Allreduce, f", true);
        check("MPI_Comm_rank, mpi_setup_, main", "MPI_Comm_rank, mpi_setup_, main", false);
    }

    #[test]
    fn messengers_go_and_unknown_frames_show_their_library() {
        check("? /l/libpthread.so.0, ? /l/libhip.so, ? /l/libhip.so, ?, main", "libhip.so, main", false);
        check("kill, PMPI_Abort, mpi_abort_, check, main", "check, main", false);
    }

    #[test]
    fn torch_waits_in_collectives_and_in_backward() {
        check("barrier torch/distributed/distributed_c10d.py, main a.py", "barrier, main", true);
        let engine = "_engine_run_backward torch/autograd/graph.py, backward torch/_tensor.py, step a.py";
        check(engine, "backward, step", true);
        check(&format!("hook a.py, {engine}"), "hook, _engine_run_backward, backward, step", false);
        check("broadcast a.py, abort a.py", "broadcast, abort", false);
        check("poll, at::native::_local_scalar_dense_cuda, step a.py", "synchronize, step", true);
        check("wait, synchronize torch/cuda/streams.py, step a.py", "synchronize, step", true);
        check("poll, cuStreamSynchronize, cudaStreamSynchronize, main", "synchronize, main", true);
    }
}
