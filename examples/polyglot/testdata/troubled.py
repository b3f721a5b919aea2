"""wallet.py, with the trouble that the first argument names. It prints a line when the trouble has come."""

import os
import signal
import sys
import threading

sys.path.insert(0, os.path.join(os.path.dirname(__file__), ".."))
import wallet

debit, refund = wallet.debit, wallet.refund


def hang(*_, **__):
    print("now", flush=True)
    threading.Event().wait()


def refund_and_hang(attempt, **params):
    refund(attempt, **params)
    hang()


def debit_until_stopped(attempt, **params):
    debit(attempt, **params)
    attempt.checkpoint("debited")
    print("now", flush=True)
    attempt.stopping.wait()
    attempt.check()


def freeze_and_debit(attempt, **params):
    print("now", flush=True)
    signal.pthread_kill(threading.get_ident(), signal.SIGSTOP)  # stops the process, and this thread before it goes on
    attempt.check = lambda: None  # as if it had been frozen just after that
    try:
        return debit(attempt, **params)
    finally:
        print("thawed", flush=True)


def resume_debit(attempt, **params):
    assert attempt.last_checkpoint == "debited" and attempt.number == 1
    return debit(attempt, **params)


name, function = {
    "none": ("debit", debit),
    "before the refund": ("refund", hang),
    "after the refund": ("refund", refund_and_hang),
    "slow debit": ("debit", debit_until_stopped),
    "frozen debit": ("debit", freeze_and_debit),
    "resumed debit": ("debit", resume_debit),
    "misspelt result": ("debit", lambda attempt, **params: {"Blance": debit(attempt, **params)["Balance"]}),
    "other parameters": ("debit", lambda attempt, account, dollars: None),
}[sys.argv[1]]
setattr(wallet, name, function)
wallet.main(lease_seconds=float(sys.argv[2]), drain_seconds=0)
