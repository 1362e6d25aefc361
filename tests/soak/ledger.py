"""What the clients wrote, and what follows from it for any answer that they get.

Each user's writes come one after another, so whom a reader follows is known exactly. Others' writes
are owed to a reader once they are settled: acknowledged before /health said that none is pending.

Users and channels are named here as "tenant/id". Tenants use the same ids, so a post that crosses
between them is one from a source that the reader does not follow.
"""

import math
import threading
import time
from bisect import bisect_left, insort
from collections import Counter, defaultdict
from copy import deepcopy
from dataclasses import dataclass, field
from typing import NamedTuple

NEVER = math.inf
# Sorts above every post id.
TOP = "\x7f"
# How far the server's clock may be from the ledger's.
SKEW_SECONDS = 0.1
# No outage takes this long, so a post that has it left outlives a request about it.
REQUEST_SECONDS = 40


def id_of(name):
    return name.partition("/")[2]


@dataclass(eq=False)
class Post:
    author: str
    text: str
    id: str | None = None
    acknowledged_at: float = NEVER
    deleting: bool = False
    deleted_at: float = NEVER
    tags: tuple[str, ...] = ()
    channel: str | None = None
    """Where it went, in place of its author's followers."""
    expires_at: float = NEVER
    hiding: bool = False
    hidden_at: float = NEVER
    """From then on only its author sees it: its audience is ONLY_ME, or its channel dropped it."""
    reactors: set[str] = field(default_factory=set)
    comments: list[str] = field(default_factory=list)

    def expires_within(self, seconds):
        return self.expires_at < time.monotonic() + seconds

    def is_sure_for(self, reader):
        """Whether nothing can have hidden it from a read that has ended."""
        is_hidden = self.hiding and self.author != reader
        return not (self.deleting or is_hidden or self.expires_within(SKEW_SECONDS))


class Read(NamedTuple):
    """Taken before the request is sent."""

    reader: str
    sources: frozenset[str]
    settled_at: float
    began_at: float
    tag: str | None

    def has_route_to(self, post):
        return post.author == self.reader or (post.channel or post.author) in self.sources

    def must_reflect(self, post, written_at):
        return written_at < (NEVER if post.author == self.reader else self.settled_at)


class Ledger:
    def __init__(self):
        self.following = defaultdict(set)
        self.channels = defaultdict(set)
        self.bookmarks = defaultdict(list)
        """Each user's saved posts, oldest first."""
        self.settled_at = -NEVER
        self.faults = []
        self.figures = Counter()
        # The webhooks that acknowledged writes owe. Only one client counts any given key.
        self.events = Counter()
        self.lost_events = Counter()
        """Those of writes that a restore undid, which may or may not have been sent."""
        self._by_text = {}
        self._by_source = defaultdict(list)
        self._lock = threading.Lock()

    def count(self, figure, amount=1):
        with self._lock:
            self.figures[figure] += amount

    def expect(self, holds, fault):
        if not holds:
            self.faults.append(fault)

    def back_up(self):
        """Gives a function that takes the ledger back to now. No client may be acting."""
        stored = "following", "channels", "bookmarks", "_by_text", "_by_source"
        saved = deepcopy({name: getattr(self, name) for name in stored})
        events = self.events.copy()
        # The workers may not have reached these yet, and will then remove them again.
        expiring = [
            ("post.deleted", post.author, post.id)
            for post in self._by_text.values()
            if post.expires_at != NEVER and not post.expires_within(-REQUEST_SECONDS)
        ]

        def restore():
            vars(self).update(saved)
            self.events.update(expiring)
            self.lost_events += self.events - events

        return restore

    def draft(self, author, text, **details):
        post = self._by_text[text] = Post(author, text, **details)
        return post

    def acknowledge(self, post, post_id, now):
        earlier = self._by_source[post.author]
        self.expect(not earlier or earlier[-1].id < post_id, f"id {post_id} does not rise")
        post.id, post.acknowledged_at = post_id, now
        earlier.append(post)
        if post.channel:
            with self._lock:
                insort(self._by_source[post.channel], post, key=lambda post: post.id)
        self.events["post.created", post.author, post_id] = 1
        if post.expires_at != NEVER:
            self.events["post.deleted", post.author, post_id] = 1

    def posts_by(self, author):
        return self._by_source[author]

    def expiring(self):
        return [post for post in self._by_text.values() if post.expires_at != NEVER]

    def begin_read(self, reader, tag=None):
        sources = frozenset({reader, *self.following[reader], *self.channels[reader]})
        return Read(reader, sources, self.settled_at, time.monotonic(), tag)

    def owed(self, read, oldest="", below=TOP):
        """The ids from `oldest` up to `below` that the reader must have been given by now."""
        listed = []
        with self._lock:
            for posts in (self._by_source[source] for source in read.sources):
                first, end = (
                    bisect_left(posts, at, key=lambda post: post.id) for at in (oldest, below)
                )
                listed += posts[first:end]
        return {
            post.id
            for post in listed
            if read.has_route_to(post)
            and post.is_sure_for(read.reader)
            and read.tag in (None, *post.tags)
            and read.must_reflect(post, post.acknowledged_at)
        }

    def check_shown(self, read, nodes):
        ids = [node["id"] for node in nodes]
        self.expect(ids == sorted(set(ids), reverse=True), f"{read.reader}: out of order: {ids}")
        for node in nodes:
            post, shown = self._by_text.get(node["text"]), f"{read.reader} was shown {node}"
            if post is None or post.id not in (None, node["id"]):
                self.faults.append(f"{shown}, which nobody wrote, or is stored twice")
                continue
            self.expect(read.has_route_to(post), f"{shown}, from a source they do not follow")
            self.expect(read.began_at < post.deleted_at, f"{shown}, which is deleted")
            has_expired = post.expires_at + SKEW_SECONDS < read.began_at
            self.expect(not has_expired, f"{shown}, which has expired")
            is_for_them = post.author == read.reader or read.began_at < post.hidden_at
            self.expect(is_for_them, f"{shown}, which only its author may see")
            self.expect(read.tag in (None, *post.tags), f"{shown}, which lacks the filter's tag")

    def check_page(self, read, nodes, *, size, has_next, below=TOP):
        self.check_shown(read, nodes)
        ids = [node["id"] for node in nodes]
        self.expect(len(ids) == size or not has_next, f"{read.reader}: a short page")
        self.expect(all(each < below for each in ids), f"{read.reader}: a post above the cursor")
        owed = self.owed(read, ids[-1] if has_next and ids else "", below)
        missing = owed.difference(ids)
        self.expect(not missing, f"{read.reader}: a page lacks {sorted(missing)}")
        self.count("posts that pages had to hold", len(owed))

    def check_bookmarks(self, read, ids, size):
        saved = self.bookmarks[read.reader][::-1]
        sure = [post.id for post in saved if post.is_sure_for(read.reader)]
        unsure = {
            post.id
            for post in saved
            if read.began_at - SKEW_SECONDS <= post.expires_at and post.expires_within(SKEW_SECONDS)
        }
        shown = [each for each in ids if each not in unsure]
        is_right = shown == (sure[: len(shown)] if len(ids) == size else sure)
        self.expect(is_right, f"{read.reader}: bookmarks are {ids}, not {sure[:size]}")

    def check_caught_up(self, read, copy):
        """`read` is from before the first request of a catch-up that has just ended."""
        owed = self.owed(read, copy.oldest) - copy.checked
        missed = owed - copy.caught
        self.expect(not missed, f"{read.reader}: catch-up missed {sorted(missed)}")
        self.count("posts that catch-up had to return", len(owed))
        copy.checked |= owed


class ClientCopy:
    """A first page, and what catch-up has added to it."""

    def __init__(self, token, ids, has_next):
        self.token = token
        self.oldest = ids[-1] if has_next else ""
        self.checked = set(ids)
        self.caught = set()
