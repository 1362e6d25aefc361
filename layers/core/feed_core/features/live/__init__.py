"""Live hints: noticing that a feed or a list of notifications has news.

A watch reads what its user would, so a hint obeys the same privacy rules as what it points to.
Each look returns a new watch, so one that fails halfway finds the same news again. A watch is
plain data, because on Lambda it is kept in the table between looks.
"""

from abc import ABC, abstractmethod
from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter

from feed_core.features.notifications import rows
from feed_core.features.notifications.reading import notification_page
from feed_core.kernel import accounts, ids
from feed_core.kernel.app import App
from feed_core.kernel.errors import Forbidden
from feed_core.kernel.ids import Window, topic_within
from feed_core.kernel.ports import home_timeline, notifications_topic, source_list
from feed_core.kernel.tenants import for_tenant, is_open
from feed_core.reading.feed import Feed, SyncToken
from feed_core.reading.feed_listing import NO_DIGEST, open_feed_timelines
from feed_core.reading.viewer import Viewer
from feed_core.timelines.building import HEADER_ONLY

# Their ids come from several workers' clocks, so the newest is not always at the top.
_NOTIFICATIONS_COMPARED = 10


class BaseWatch(BaseModel, ABC):
    model_config = ConfigDict(frozen=True, defer_build=True)

    format: Literal[1] = 1
    tenant: str = ""
    user_id: str
    since: float
    """What is written after the client asked is news, even if it is there by the first look."""
    has_account: bool = True
    """A read-only caller may have none yet."""
    admin_id: str | None = None
    """Who acts for the user, if anyone."""
    pulled: tuple[str, ...] = ()
    """The sources whose posts reach the user by a list of their own."""

    @property
    @abstractmethod
    def topic(self) -> str:
        """The user's own, beside the lists of those who are `pulled`."""

    @property
    def local_topics(self) -> list[str]:
        """As its own tenant names them."""
        return [self.topic, *map(source_list, self.pulled)]

    @property
    def topics(self) -> frozenset[str]:
        """Where its news is published. After a look has changed them, look once more."""
        return frozenset(topic_within(self.tenant, topic) for topic in self.local_topics)

    def look(self, app: App) -> tuple[Self, bool]:
        """The watch to go on with, and whether there is news since the last look."""
        if self.tenant:
            is_open(app := for_tenant(app, self.tenant))
        # An open socket must not bring an erased account back.
        account = accounts.get_account(app.table, self.user_id)
        if (account is None and self.has_account) or (account and not account.is_active):
            raise Forbidden("This account has been deleted or suspended.")
        admin = accounts.get_account_or_erased(app.table, self.admin_id) if self.admin_id else None
        if admin and admin.suspended:
            raise Forbidden("The admin's own account is suspended.")
        watch = self.model_copy(update={"has_account": account is not None})
        return watch._look(Viewer(app, account or accounts.placeholder(self.user_id)))

    @abstractmethod
    def _look(self, viewer: Viewer) -> tuple[Self, bool]: ...

    def _any_new(self, found: tuple[int, ...]) -> bool:
        return max(found, default=0) >= ids.first_id_at(self.since)


class FeedWatch(BaseWatch):
    kind: Literal["feed"] = "feed"
    token: SyncToken | None = None
    top: tuple[int, ...] = ()
    seen: tuple[int, ...] = ()

    @property
    def topic(self) -> str:
        return home_timeline(self.user_id)

    @property
    def can_catch_up(self) -> bool:
        return self.token is not None and self.token.digest != NO_DIGEST

    @property
    def looked_at(self) -> int:
        return self.token.taken_at if self.token else 0

    def catch_up(self, viewer: Viewer, began_at: int = 0) -> tuple[Self, bool] | None:
        """A look, unless it must start again. Give `began_at` if the arrivals were read earlier."""
        if self.token is None:
            return None
        token = self.token._replace(began_at=began_at)
        answer = Feed(viewer).catch_up(token, viewer.app.settings.timeline_size)
        if answer.reset:
            return None
        # Catch-up repeats what arrived in its overlap, which is not news twice.
        arrived = tuple(post.id for post in answer.posts)
        news = not set(arrived) <= set(self.seen)
        return self.model_copy(update={"token": answer.sync_token, "seen": arrived}), news

    def _look(self, viewer: Viewer) -> tuple[Self, bool]:
        return self.catch_up(viewer) or self._start_again(viewer)

    def _start_again(self, viewer: Viewer) -> tuple[Self, bool]:
        feed = Feed(viewer)
        top = tuple(post.id for post in feed.page(Window(1)).items)
        before, token = self.token, feed.sync_token
        recent = Feed(viewer).catch_up(token, viewer.app.settings.timeline_size)
        seen = tuple(post.id for post in recent.posts)
        if before is None:
            news = self._any_new(top + seen)
        else:
            # Without timelines every catch-up resets, so only a difference is news.
            is_blind = before.digest == token.digest == NO_DIGEST
            news = not is_blind or (self.top, before.version) != (top, token.version)
        changes = {"token": token, "top": top, "seen": seen, "pulled": _pulled_by(viewer)}
        return self.model_copy(update=changes), news


class NotificationsWatch(BaseWatch):
    kind: Literal["notifications"] = "notifications"
    newest: tuple[int, ...] | None = None
    read_marker: int = 0

    @property
    def topic(self) -> str:
        return notifications_topic(self.user_id)

    def _look(self, viewer: Viewer) -> tuple[Self, bool]:
        page = notification_page(viewer, Window(_NOTIFICATIONS_COMPARED))
        newest = tuple(notification.id for notification in page.items)
        read_marker = rows.read_marker(viewer.app.table, viewer.id)
        if self.newest is None:
            news = self._any_new(newest)
        else:
            news = (newest, read_marker) != (self.newest, self.read_marker)
        return self.model_copy(update={"newest": newest, "read_marker": read_marker}), news


Watch = FeedWatch | NotificationsWatch

_WATCHES: TypeAdapter[Watch] = TypeAdapter(
    Annotated[Watch, Field(discriminator="kind")], config=ConfigDict(defer_build=True)
)


def parse_watch(body: str) -> Watch:
    """The inverse of `watch.model_dump_json()`."""
    return _WATCHES.validate_json(body)


def _pulled_by(viewer: Viewer) -> tuple[str, ...]:
    app = viewer.app
    opened = open_feed_timelines(viewer, lambda names: app.timelines.read(names, HEADER_ONLY))
    if opened.home:
        return tuple(opened.lists)
    followed = accounts.get_accounts(app.table, viewer.graph.sources).values()
    return tuple(sorted(source.id for source in followed if source.pulled))
