"""The customers' wallets: the step Wallet.Debit, and its rollback.

    SAGA_URL=http://127.0.0.1:7242/ SAGA_TOKEN=... WALLET_DB=wallet.db python3 wallet.py
"""

import contextlib
import logging
import os
import sqlite3

from saga_worker import StepError, Worker


class InsufficientFunds(StepError):
    pass


@contextlib.contextmanager
def transaction():
    with contextlib.closing(sqlite3.connect(os.environ["WALLET_DB"], timeout=30)) as db, db:
        db.execute("BEGIN IMMEDIATE")
        yield db


def open_wallets():
    with transaction() as db:
        db.execute("CREATE TABLE IF NOT EXISTS wallets (account TEXT PRIMARY KEY, cents INTEGER NOT NULL)")
        db.execute("CREATE TABLE IF NOT EXISTS debits (key TEXT PRIMARY KEY, cents INTEGER NOT NULL, refunded INTEGER NOT NULL)")
        db.execute("INSERT OR IGNORE INTO wallets VALUES ('ann', 10000)")


def balance(db, account):
    row = db.execute("SELECT cents FROM wallets WHERE account = ?", (account,)).fetchone()
    return row[0] if row else 0


def debit(attempt, account, cents):
    """Takes the money once, however many attempts the step takes, and never after its refund."""
    with transaction() as db:
        earlier = db.execute("SELECT refunded FROM debits WHERE key = ?", (attempt.idempotency_key,)).fetchone()
        if earlier is None:
            if not 0 < cents <= balance(db, account):
                raise InsufficientFunds(f"{account} cannot pay {cents} cents", retryable=False)
            attempt.check()
            db.execute("INSERT INTO debits VALUES (?, ?, 0)", (attempt.idempotency_key, cents))
            db.execute("UPDATE wallets SET cents = cents - ? WHERE account = ?", (cents, account))
        elif earlier[0]:
            raise StepError("the debit has been refunded", retryable=False)
        return {"Balance": balance(db, account)}


def refund(attempt, account, cents):
    """Gives back what the debit took, once. That may be nothing, so it goes by the debit's key and not by cents."""
    key = attempt.undoes["idempotency_key"]
    with transaction() as db:
        db.execute("INSERT OR IGNORE INTO debits VALUES (?, 0, 0)", (key,))  # turns away a debit that is still on its way
        taken, refunded = db.execute("SELECT cents, refunded FROM debits WHERE key = ?", (key,)).fetchone()
        if not refunded:
            db.execute("UPDATE debits SET refunded = 1 WHERE key = ?", (key,))
            db.execute("UPDATE wallets SET cents = cents + ? WHERE account = ?", (taken, account))


def main(**options):
    logging.basicConfig()
    open_wallets()
    worker = Worker(os.environ["SAGA_URL"], os.environ["SAGA_TOKEN"], ["wallet"], **options)
    worker.handler("Wallet.Debit")(debit)
    worker.handler("Wallet.Refund")(refund)
    worker.run()


if __name__ == "__main__":
    main()
