"""Who is looking. A viewer lives for one request, loads facts in batches, and asks the rules."""

from collections.abc import Collection, Iterable, Mapping, Sequence, Set
from functools import partial
from typing import TypeVar

from feed_core.kernel import accounts, posts, relationships
from feed_core.kernel.accounts import Account, Profile
from feed_core.kernel.app import App, Deadline
from feed_core.kernel.errors import Forbidden, NotFound
from feed_core.kernel.helpers import lazy
from feed_core.kernel.ids import is_channel
from feed_core.kernel.ports import GRAPH_RECORDS, PROFILE_RECORDS, RECORD_SECONDS, Records, Wanted
from feed_core.kernel.posts import Post
from feed_core.kernel.relationships import COUNTED, Relation, Relationship
from feed_core.kernel.reopenings import Reopenings, entry_for, read_reopenings
from feed_core.kernel.table import Item
from feed_core.reading import rules
from feed_core.reading.rules import GONE, Facts, Hidden, Rule, is_live

K = TypeVar("K")
S = TypeVar("S", str, int)
T = TypeVar("T")


# With more relationships than this, a request that needs only a few looks those up.
LONG_GRAPH = 500
# Decoding this many from Redis costs as much as looking up a page's authors.
LONG_CACHED_GRAPH = 2_000
# To look up one source costs as much as to load this many with the list.
IDS_PER_LOOK_UP = 8
# These rules never look at whom the viewer follows or mutes, so that is not loaded for them.
_WITHOUT_GRAPH = (rules.exists, rules.in_touch, rules.profile_shown)


class Graph:
    """How one user stands to others, looked up once per request."""

    def __init__(self, app: App, account: Account) -> None:
        self._app = app
        self._account = account
        self._known: dict[Relationship, bool] = {}
        self._counts = {relation: getattr(account, name) for relation, name in COUNTED.items()}
        self._size = sum(self._counts.values())
        # A feed is read so often that a longer list is worth caching. Where each look-up is
        # billed, a list of any length is.
        self.feed_loads_whole = app.backend.is_metered or (
            bool(app.settings.redis_url) and self._size <= LONG_CACHED_GRAPH
        )
        self._whole = {} if account.exists else dict.fromkeys(self._counts, frozenset[str]())

    @property
    def whole(self) -> Mapping[Relation, frozenset[str]]:
        """All whom the user follows, has muted, followed early, or moderates."""
        if not self._whole:
            self.fetch_with_whole()
        return self._whole

    def fetch_with_whole(self, *wanted: Wanted) -> list[Records]:
        """Fetch these, and in the same round trip the whole graph, unless that is loaded."""
        if self._whole:
            return self._app.cache.fetch(*wanted)
        table, account = self._app.table, self._account

        def load(names: list[str]) -> Records:
            record = [
                relationships.targets(table, relation, account.id)
                if count or relation is Relation.FOLLOW
                else []
                for relation, count in self._counts.items()
            ]
            return dict.fromkeys(names, record)

        name = accounts.graph_name(account)
        own = Wanted(GRAPH_RECORDS, [name], load, RECORD_SECONDS)
        *found, graphs = self._app.cache.fetch(*wanted, own)
        self._whole = dict(zip(self._counts, map(frozenset, graphs[name]), strict=True))
        return found

    @lazy
    def sources(self) -> frozenset[str]:
        """The sources of the user's feed, besides their own posts."""
        return self.whole[Relation.FOLLOW] - self.whole[Relation.MUTE]

    def sources_among(self, source_ids: Collection[str]) -> set[str]:
        graph = self.for_feed(source_ids)
        return (set(source_ids) & graph[Relation.FOLLOW]) - graph[Relation.MUTE]

    def for_feed(self, source_ids: Iterable[str]) -> Mapping[Relation, Set[str]]:
        return self.whole if self.feed_loads_whole else self.about(set(source_ids))

    def about(self, source_ids: Collection[str]) -> Mapping[Relation, Set[str]]:
        """Like `whole`, but right only about these and those that were asked about before."""
        longest = max(LONG_GRAPH, IDS_PER_LOOK_UP * len(source_ids))
        if self._whole or self._size <= longest:
            return self.whole
        relations = [relation for relation, count in self._counts.items() if count]
        me = self._account.id
        self.existing([Relationship(each, me, id_) for id_ in source_ids for each in relations])
        own = [each for each, exists in self._known.items() if exists and each.from_id == me]
        return {
            kind: {each.to_id for each in own if each.relation is kind} for kind in self._counts
        }

    def targets(self, relation: Relation, among: Iterable[str]) -> set[str]:
        wanted = [Relationship(relation, self._account.id, source_id) for source_id in among]
        return {each.to_id for each in self.existing(wanted)}

    def existing(self, wanted: Collection[Relationship]) -> set[Relationship]:
        """Of relationships that have the user at one end."""
        if not self._account.id:
            return set()
        if not self._account.has_had_blocks:
            wanted = [each for each in wanted if each.relation is not Relation.BLOCK]
        if unknown := [each for each in wanted if each not in self._known]:
            found = relationships.existing(self._app.table, unknown, seen_by=self._account.id)
            self._known.update((each, each in found) for each in unknown)
        return {each for each in wanted if self._known[each]}


class Viewer:
    def __init__(
        self,
        app: App,
        account: Account,
        deadline: Deadline | None = None,
        *,
        is_admin: bool = False,
        is_service: bool = False,
        sees_suspended: bool = False,
    ) -> None:
        self.app = app
        self.account = account
        self.id = account.id
        self.is_anonymous = not account.id
        self.is_admin = is_admin
        self.is_service = is_service
        self.deadline = deadline or Deadline(app.clock)
        self.graph = Graph(app, account)
        self.facts = Facts(account.id, account.exists, is_admin, sees_suspended or is_admin)
        self._reopened: set[int] | None = None

    # Posts

    def judge(
        self, post_ids: Sequence[int], rule: Rule[Post], first: Rule[Post] | None = None
    ) -> dict[int, Post | Hidden]:
        """In order. `first` spares loading more: it needs only the post, or a feed's graph too."""
        facts = self.facts
        is_feed = rule is rules.in_feed
        self._load_posts(post_ids, with_graph=is_feed and self.graph.feed_loads_whole)
        if is_feed:
            live = filter(is_live, map(facts.posts.get, post_ids))
            self._set_graph(self.graph.for_feed(id_ for post in live for id_ in _named_by(post)))
        verdicts: dict[int, Post | Hidden] = {}
        for post_id in post_ids:
            post = facts.posts[post_id]
            verdicts[post_id] = (first and first(facts, post)) or post if is_live(post) else GONE
        pending = shown(verdicts)
        needed_ids = [needed_id for post in pending if (needed_id := rules.needed_by(post))]
        self._load_posts(needed_ids)
        involved = [*pending, *filter(None, map(facts.posts.get, needed_ids))]
        self._load_sources({id_ for post in involved for id_ in (post.author_id, *post.channels)})
        return verdicts | {post.id: rule(facts, post) or post for post in pending}

    def posts(self, post_ids: Sequence[int], rule: Rule[Post] = rules.visible) -> list[Post]:
        """Those that pass the rule, in order."""
        return shown(self.judge(post_ids, rule))

    def post(self, post_id: int, rule: Rule[Post] = rules.visible) -> Post | None:
        return next(iter(self.posts([post_id], rule)), None)

    def original(self, post_id: int) -> Post:
        """The post that an action on this one is aimed at."""
        post = self.post(post_id)
        original = post and self.post(post.original_id)
        if original is None:
            raise NotFound("There is no such post.")
        if rules.conversation(self.facts, original):
            raise Forbidden("This post is no longer in a channel that you can read.")
        return original

    def gone(self, post_ids: Collection[int]) -> set[int]:
        """Those that are deleted or erased, which nothing brings back."""
        known = self.facts.posts
        self._load_posts(post_ids)
        self._reload_posts([post_id for post_id in post_ids if known[post_id] is None])
        return {post_id for post_id in post_ids if not is_live(known[post_id])}

    # Users and channels

    def judge_sources(
        self, source_ids: Collection[str], rule: Rule[str]
    ) -> dict[str, Profile | Hidden]:
        """In order."""
        facts = self.facts
        self._load_sources(source_ids, with_graph=rule not in _WITHOUT_GRAPH)
        return {id_: rule(facts, id_) or facts.profiles[id_] or Profile(id_) for id_ in source_ids}

    def profiles(
        self, source_ids: Collection[str], rule: Rule[str] = rules.profile_shown
    ) -> list[Profile]:
        """Those that pass the rule, in order."""
        return shown(self.judge_sources(source_ids, rule))

    def readable(self, source_ids: Collection[str]) -> set[str]:
        return {profile.id for profile in self.profiles(source_ids, rules.readable)}

    def authors_of(self, shown_posts: Iterable[Post]) -> list[Profile]:
        author_ids = {post.author_id for post in shown_posts}
        self._load_profiles(author_ids)
        return [self.facts.profiles[author_id] or Profile(author_id) for author_id in author_ids]

    # Loading

    @lazy
    def reopenings(self) -> Reopenings:
        """From now on, verdicts are at least as new as this log, and so fit to be remembered.

        The cache hears of a change after the log does, so it is not asked about the log's entries.
        """
        log = read_reopenings(self.app.table)
        self._reopened = set(log.entries)
        # What was loaded until now may be older than the log.
        self._reload_posts(self._in_doubt(self.facts.posts))
        self._reload_profiles(self._in_doubt(self.facts.profiles))
        return log

    def _in_doubt(self, records: Mapping[S, object]) -> list[S]:
        """The cache may also say "missing" of an id that was asked for before it was made."""
        if (reopened := self._reopened) is None:
            return []
        return [id_ for id_, record in records.items() if not record or entry_for(id_) in reopened]

    def _load_posts(self, post_ids: Iterable[int], *, with_graph: bool = False) -> None:
        if wanted := [post_id for post_id in post_ids if post_id not in self.facts.posts]:
            fetch = self.graph.fetch_with_whole if with_graph else self.app.cache.fetch
            (records,) = fetch(posts.wanted_posts(self.app.table, wanted))
            found = posts.to_posts(self.app.clock, records)
            self.facts.posts |= found
            self._reload_posts(self._in_doubt(found))

    def _reload_posts(self, post_ids: list[int]) -> None:
        if post_ids:
            found = posts.get_posts(self.app.table, post_ids)
            self.facts.posts |= {
                id_: posts.as_of(self.app.clock, found.get(id_)) for id_ in post_ids
            }

    def _load_profiles(self, source_ids: Iterable[str]) -> None:
        if wanted := [id_ for id_ in source_ids if id_ not in self.facts.profiles]:
            load = partial(accounts.profile_records, self.app.table)
            (records,) = self.app.cache.fetch(Wanted(PROFILE_RECORDS, wanted, load, RECORD_SECONDS))
            self.facts.profiles |= (found := _to_profiles(wanted, records))
            self._reload_profiles(self._in_doubt(found))

    def _reload_profiles(self, source_ids: list[str]) -> None:
        if source_ids:
            records = accounts.profile_records(self.app.table, source_ids)
            self.facts.profiles |= _to_profiles(source_ids, records)

    def _load_sources(self, source_ids: Collection[str], *, with_graph: bool = True) -> None:
        facts, me = self.facts, self.id
        self._load_profiles(source_ids)
        if with_graph and source_ids:
            self._set_graph(self.graph.about(source_ids))
        if not self.account.has_had_blocks:
            return
        # A block ends follows in its own transaction, so a follow proves that there is none.
        others = [id_ for id_ in source_ids if not (id_ in facts.following or is_channel(id_))]
        pairs = [
            pair for other in others if other not in (me, "") for pair in ((me, other), (other, me))
        ]
        for _, from_id, to_id in self.graph.existing(
            [Relationship(Relation.BLOCK, *p) for p in pairs]
        ):
            if from_id == me:
                facts.blocks.add(to_id)
            else:
                facts.blocked_by.add(from_id)

    def _set_graph(self, graph: Mapping[Relation, Set[str]]) -> None:
        self.facts.following = graph[Relation.FOLLOW]
        self.facts.muted = graph[Relation.MUTE]
        self.facts.early = graph[Relation.EARLY]
        self.facts.moderated = graph[Relation.MODERATOR]


def shown(verdicts: Mapping[K, T | Hidden]) -> list[T]:
    return [each for each in verdicts.values() if not isinstance(each, Hidden)]


def _named_by(post: Post) -> Iterable[str]:
    """Those whom `rules.subscribed` asks about."""
    return filter(None, (post.author_id, post.reply_to_author, *post.channels))


def _to_profiles(source_ids: list[str], records: Mapping[str, Item]) -> dict[str, Profile | None]:
    return dict.fromkeys(source_ids) | {
        source_id: accounts.to_profile(source_id, record)
        for source_id, record in records.items()
        if not record.get("erasing")
    }
