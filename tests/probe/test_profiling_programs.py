"""Compiled programs that hide from the profiler, or that it could disturb."""

import pytest

from scalewatch.probe.profiles import (
    COMPUTING,
    IDLE,
    Site,
)
from support.needs import program
from support.profiled import compiled, profiles, seconds

pytestmark = pytest.mark.slow

TIMED_SOCKET = """
#define _GNU_SOURCE
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <unistd.h>
static char bytes[1 << 20];
int main(void) {
    int ends[2];
    sigset_t none;
    struct timeval wait = {0, 30000};
    socketpair(AF_UNIX, SOCK_STREAM, 0, ends);
    setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &wait, sizeof wait);
    if (recv(ends[0], bytes, 1, 0) < 0 && errno != EAGAIN) return 5;
    if (read(ends[0], bytes, 1) < 0 && errno != EAGAIN) return 6;
    sigemptyset(&none);
    if (ppoll(0, 0, &(struct timespec){0, 30000000}, &none)) return 7;
    if (pipe(ends) || !fork()) {
        close(ends[1]);
        while (read(ends[0], bytes, sizeof bytes) > 0) usleep(2000);
        _exit(0);
    }
    _exit(write(ends[1], bytes, sizeof bytes) == sizeof bytes ? 0 : 8);
}
"""
THROWS_AFTER_A_JIT = """
#include <cstring>
#include <link.h>
extern "C" void __register_frame(void *);
int main() {
    dl_iterate_phdr([](dl_phdr_info *module, size_t, void *) {
        for (auto *part = module->dlpi_phdr;; part++) {
            if (part->p_type != PT_GNU_EH_FRAME) continue;
            char *field = (char *)module->dlpi_addr + part->p_vaddr + 4;
            __register_frame(field + *(int *)field);
            return 1;
        }
    }, nullptr);
    for (int i = 0; i < 300000; i++) try { throw i; } catch (int) {}
}
"""


@pytest.mark.parametrize(("flag", "told"), [("-static", "statically linked"), ("-s", "stripped")])
def test_a_program_that_hides_its_functions_is_measured_and_the_gap_is_told(one, flag, told):
    source = "int main(void) { for (volatile long i = 0; i < 100000000; i++); }"
    compiled(one, program("gcc"), "solver.c", source, flag)
    (profile,) = profiles(one.add("command", "./solver", profiled=True, rounds=1))

    assert profile.sites[Site(COMPUTING)][0] > 0
    assert told in profile.blind_spots[0]


def test_calls_that_a_signal_would_cut_short_are_left_whole_and_exit_loses_nothing(one):
    compiled(one, program("gcc"), "solver.c", TIMED_SOCKET)
    (profile,) = profiles(one.add("command", "./solver", profiled=True, rounds=1))
    assert seconds(profile, IDLE, "main")[0] > 0.05
    assert profile.blind_spots == []


def test_exceptions_after_a_jit_has_registered_frames_do_not_hang(one):
    compiled(one, program("g++"), "solver.cc", THROWS_AFTER_A_JIT)
    (profile,) = profiles(one.add("command", "./solver", profiled=True, rounds=1, timeout=30))
    assert seconds(profile, COMPUTING, "main")[0] > 0
