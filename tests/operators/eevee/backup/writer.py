"""A program: `writer DATABASE STYLE PRAGMA...` moves money between accounts until it is killed.

It prints each commit's number. A copy that mixes two states has the wrong total or ledger.
"""

import random
import sqlite3
import sys
import time
from itertools import count

path, style, *pragmas = sys.argv[1:]
rng = random.Random(1)


def connect():
    database = sqlite3.connect(path, isolation_level=None, timeout=60)
    for pragma in ["synchronous=off", "cache_size=10", *pragmas]:
        database.execute(f"pragma {pragma}")
    return database


database = connect()
database.executescript("""
    create table account(id integer primary key, balance, padding);
    create table ledger(commits, moved);
    insert into ledger values (0, 0);
    with recursive n(i) as (select 0 union all select i + 1 from n where i < 999)
    insert into account select i, 0, zeroblob(3000) from n;
""")
for number in count(1):
    database.execute("begin immediate")
    for account in rng.sample(range(1000), 30):
        database.execute("update account set balance = balance + 1 where id = ?", [account])
    if style == "hangs" and number == 5:
        print(number - 1, flush=True)
        sys.stdin.read()
    database.execute("update ledger set commits = commits + 1, moved = moved + 30")
    database.execute("commit")
    if style != "hangs":
        print(number, flush=True)
    if style == "reconnects":
        database.close()
        database = connect()
    time.sleep(0.001)
