"""Posts and lists of them, and writing them."""

from collections.abc import Callable, Iterable
from datetime import datetime
from functools import cache, partial
from typing import Any, NamedTuple, Self

import strawberry
from strawberry import ID, UNSET
from strawberry.scalars import JSON

from feed_api.schema import opaque
from feed_api.schema.accounts import (
    ProfileLoader,
    User,
    present_in,
    profile_loader,
    user_node,
)
from feed_api.schema.graph import viewer_of_lists
from feed_api.schema.relay import (
    Info,
    Loader,
    Mutation,
    Node,
    PageInfo,
    Query,
    described,
    forward_page_info,
    given,
    optional,
    page_info,
    parsed,
    sent,
    shared,
)
from feed_core.features.accounts import require_service
from feed_core.features.posts import changing, posts_by, rows, tagged_posts, under_post, writing
from feed_core.kernel import counters, ids, limits
from feed_core.kernel.accounts import Profile
from feed_core.kernel.counters import Counts
from feed_core.kernel.errors import BadInput, FeedError
from feed_core.kernel.ids import Page, Window, is_channel
from feed_core.kernel.posts import Audience
from feed_core.kernel.posts import Post as StoredPost
from feed_core.reading import rules
from feed_core.reading.rules import NO_FILTER, PostFilter
from feed_core.reading.viewer import Viewer

PostLoader = Loader[int, StoredPost]

APP_DATA = "Like `data`, but only the application's back end can write it."

strawberry.enum(
    Audience,
    description="Narrows who may see a post. It never opens the post to anyone. DEFAULT is whoever "
    "its destinations are open to, and FOLLOWERS those of them who follow its author.",
)


@strawberry.input(name="PostFilter", description="A post must meet every condition that is given.")
class FilterInput:
    tags: list[str] | None = optional("Has at least one of these. Up to 10.")
    author_ids: list[str] | None = optional("Was written, or reposted, by one of these. Up to 100.")
    exclude_replies: bool | None = UNSET
    exclude_reposts: bool | None = UNSET
    since: datetime | None = optional("Was created at or after this time.")


def post_filter(asked: FilterInput | None) -> PostFilter:
    if asked is None:
        return NO_FILTER
    tags, author_ids, since = given(asked.tags), given(asked.author_ids), given(asked.since)
    limits.check_length("authorIds", author_ids or (), limits.MAX_FILTER_AUTHORS)
    # Rounded up, since a post's time is a whole millisecond.
    first_id = -((ids.EPOCH - since) // ids.MILLISECOND) << ids.RANDOM_BITS if since else 0
    return PostFilter(
        None if tags is None else tuple(sorted(limits.check_tags(tags))),
        None if author_ids is None else tuple(sorted(set(map(limits.check_user_id, author_ids)))),
        bool(asked.exclude_replies),
        bool(asked.exclude_reposts),
        min(max(first_id - 1, 0), ids.END),
    )


@strawberry.type
class Post(Node):
    id: ID = strawberry.field(description="As strings, ids sort from old to new.")
    author: User
    text: str
    created_at: datetime
    external_id: str | None = strawberry.field(
        description="Your application's id for the post. Null for all but its author."
    )
    stored: strawberry.Private[StoredPost]
    loader: strawberry.Private[PostLoader]

    @described("Whatever your application attaches: media, links, an activity.")
    def data(self) -> JSON | None:
        return parsed(self.stored.data)

    @described(APP_DATA)
    def app_data(self) -> JSON | None:
        return parsed(self.stored.app_data)

    @strawberry.field
    def audience(self) -> Audience:
        return Audience(self.stored.audience)

    @strawberry.field
    def to_followers(self) -> bool:
        return self.stored.to_followers

    @strawberry.field
    def tags(self) -> list[str]:
        return list(self.stored.tags)

    @described("Null until its text or `data` is edited.")
    def edited_at(self) -> datetime | None:
        return ids.time_at(self.stored.edited_at) if self.stored.edited_at else None

    @described("When it deletes itself, if ever.")
    def expires_at(self) -> datetime | None:
        return ids.time_at(self.stored.expires_at) if self.stored.expires_at else None

    @described("A comment is shown only under its post, to whoever can see that post.")
    def is_comment(self) -> bool:
        return self.stored.comment_on is not None

    @described("Those whom the viewer may see.")
    def mentions(self) -> list[User]:
        return present_in(_mentioned(self.loader), self.stored.mentions, user_node)

    @described("Null too when the parent is deleted or hidden.")
    def reply_to(self) -> "Post | None":
        return (
            post_in(_parents(self.loader), self.stored.reply_to) if self.stored.reply_to else None
        )

    @described("A repost has no text. Its counts and replies are this post's.")
    def repost_of(self) -> "Post | None":
        original_id = self.stored.repost_of
        return post_in(_originals(self.loader), original_id) if original_id else None

    @described("Oldest first.")
    def replies(self, first: int | None = None, after: str | None = None) -> "PostConnection":
        viewer = self.loader.viewer
        page = under_post(viewer, self.stored, rows.REPLIES, oldest_first(first, after))
        return post_connection(viewer, page, after)

    @strawberry.field
    def reply_count(self) -> int | None:
        return self.count("replies")

    @described("The post that this comment belongs to. Null for any other post.")
    def root(self) -> "Post | None":
        root_id = self.stored.comment_on
        return post_in(_roots(self.loader), root_id) if root_id else None

    @described(
        "Every comment on this post, at any depth, oldest first. `last: 2` gives the latest two."
    )
    def comments(
        self,
        first: int | None = None,
        after: str | None = None,
        last: int | None = None,
        before: str | None = None,
    ) -> "PostConnection":
        viewer = self.loader.viewer
        read = partial(under_post, viewer, self.stored, rows.COMMENTS)
        paging = Paging.of(first, after, last, before, ascending=True)
        found, has_more = read(paging.window)
        edges = post_edges(viewer, paging.in_order(found))
        pages = paging.page_info(edges, has_more, lambda behind: read(behind).has_more)
        return PostConnection(edges=edges, page_info=pages)

    @strawberry.field
    def comment_count(self) -> int | None:
        return self.count("comments")

    def count(self, name: counters.Count) -> int | None:
        counts = post_counts(self.loader).get(self.stored.original_id)
        return None if counts is None else counts.get(name, 0)


@strawberry.type
class PostEdge:
    cursor: str
    node: Post


@strawberry.type
class PostConnection:
    edges: list[PostEdge]
    page_info: PageInfo
    parse_cursor = staticmethod(opaque.parse_post_cursor)


@strawberry.input
class CreatePostInput:
    text: str = ""
    data: JSON | None = strawberry.UNSET
    external_id: str | None = optional(
        "Makes retries safe: the same id from the same author returns the first post. It is "
        "BAD_USER_INPUT if the content differs, and NOT_FOUND if that post was deleted."
    )
    reply_to_id: strawberry.ID | None = strawberry.UNSET
    created_at: datetime | None = optional(
        "Service only. A time in the past, which decides the post's place in every feed."
    )
    channel_ids: list[str] | None = optional("Up to 10.")
    to_followers: bool | None = optional(
        "Whether it goes to the author's followers. If left out: true without channelIds, false "
        "with them."
    )
    as_comment: bool | None = strawberry.field(
        default=False,
        description="With replyToId: it is shown only under the post, to whoever can see the post.",
    )
    mentions: list[str] | None = optional("Up to 20 user ids. Unknown ones are dropped.")
    audience: Audience | None = UNSET
    tags: list[str] | None = optional("Up to 10, each of 1 to 64 characters, compared exactly.")
    app_data: JSON | None = optional("Service only.")
    expires_at: datetime | None = optional("When the post deletes itself.")


@strawberry.input(
    description="Leave a field out to keep it; send null to clear any but `text` and `audience`."
)
class EditPostInput:
    id: strawberry.ID
    text: str | None = UNSET
    data: JSON | None = UNSET
    audience: Audience | None = UNSET
    tags: list[str] | None = UNSET
    mentions: list[str] | None = UNSET
    app_data: JSON | None = optional("Service only.")
    expires_at: datetime | None = optional("When the post deletes itself.")


@strawberry.input
class BatchPostInput:
    author_id: str = strawberry.field(
        description="Needs fanfeed:admin, unless it is the caller's own id."
    )
    post: CreatePostInput


@strawberry.type(description="Either the post's id, or the error that createPost would have given.")
class BatchPostResult:
    id: ID | None = None
    error_code: str | None = None
    error_message: str | None = None


@strawberry.type
class CreatePostPayload:
    post: Post
    edge: PostEdge = strawberry.field(description="To insert into a client's cached feed.")


@strawberry.type
class DeletePostPayload:
    deleted_id: strawberry.ID


@strawberry.type
class PostPayload:
    post: Post


@strawberry.type
class UnrepostPayload:
    post: Post | None
    deleted_id: strawberry.ID | None = strawberry.field(description="Null if there was no repost.")


@strawberry.type
class UserPosts(User):
    @described("What went to their followers, newest first, with replies and reposts.")
    def posts(
        self, first: int | None = None, after: str | None = None, filter: FilterInput | None = None
    ) -> PostConnection:
        return source_posts(viewer_of_lists(self.loader), self.user_id, first, after, filter)

    @described("Up to five, the newest pin first.")
    def pinned_posts(self) -> list[Post]:
        return pinned_posts(self.loader, self.profile)

    @described(APP_DATA)
    def app_data(self) -> JSON | None:
        return parsed(self.profile.app_data)


@strawberry.type
class PostQueries(Query):
    @described("Posts with this tag that the viewer may see, from anyone, newest first.")
    def tagged_posts(
        self, info: Info, tag: str, first: int | None = None, after: str | None = None
    ) -> PostConnection:
        window, viewer = newest_first(first, after), info.context.viewer
        return post_connection(viewer, tagged_posts(viewer, tag, window), after)

    @strawberry.field
    def post(self, info: Info, id: strawberry.ID) -> Post | None:
        return find_post(info.context.viewer, opaque.parse_post_id(id))

    @described("The viewer's own post with this externalId.")
    def post_by_external_id(self, info: Info, external_id: str) -> Post | None:
        viewer = info.context.viewer
        limits.check_external_id(external_id)
        post = rows.find_by_external_id(viewer.app.table, viewer.id, external_id)
        return find_post(viewer, post.id) if post else None


def _pinning(description: str | None, *, pinned: bool) -> Any:
    def resolve(info: Info, id: ID, channel_id: str | None = None) -> PostPayload:
        post_id = opaque.require_post_id(id)
        post = info.context.write(changing.set_pinned, post_id, channel_id, pinned=pinned)
        return post_payload(info, post, post_id)

    return strawberry.mutation(resolver=resolve, description=description)


@strawberry.type
class PostMutations(Mutation):
    @strawberry.mutation
    def create_post(self, info: Info, input: CreatePostInput) -> CreatePostPayload:
        return _created(info, info.context.write(writing.create_post, **creation(input)))

    @described(
        "Service only. Up to 100, with one result for each, in order. A bad row stops no other."
    )
    def create_posts(self, info: Info, inputs: list[BatchPostInput]) -> list[BatchPostResult]:
        require_service(info.context.caller, "createPosts")
        limits.check_length("inputs", inputs, limits.MAX_BATCH)

        def create(row: BatchPostInput) -> BatchPostResult:
            try:
                author = info.context.acting_for(row.author_id)
                post = author.write(writing.create_post, **creation(row.post))
            except FeedError as error:
                return BatchPostResult(error_code=error.code, error_message=str(error))
            return BatchPostResult(id=opaque.post_id(post.id))

        return list(map(create, inputs))

    @described(
        "For the post's author. The post keeps its id, its place, its reactions and its replies."
    )
    def edit_post(self, info: Info, input: EditPostInput) -> PostPayload:
        for name in "text", "audience":
            if getattr(input, name) is None:
                raise BadInput(f"{name} cannot be null. Leave it out to keep it.")
        post_id = opaque.require_post_id(input.id)
        mentions = None if input.mentions is UNSET else input.mentions or ()
        post = info.context.write(
            changing.edit_post, post_id, content=_content(input), mentions=mentions
        )
        return post_payload(info, post, post_id)

    pin = _pinning(
        "Pins your own post to your profile or, for a moderator, a post to its channel.",
        pinned=True,
    )
    unpin = _pinning(None, pinned=False)

    @described(
        "For its author or a service. A post's author and its moderators can delete comments."
    )
    def delete_post(self, info: Info, id: ID) -> DeletePostPayload:
        info.context.write(changing.delete_post, opaque.require_post_id(id))
        return DeletePostPayload(deleted_id=id)

    @described("One per account and original: a repeat returns the first.")
    def repost(self, info: Info, id: ID) -> CreatePostPayload:
        return _created(info, info.context.write(writing.repost, opaque.require_post_id(id)))

    @described("Takes the id of the original or of a repost of it.")
    def unrepost(self, info: Info, id: ID) -> UnrepostPayload:
        original_id, removed_id = info.context.write(changing.unrepost, opaque.require_post_id(id))
        return UnrepostPayload(
            post=find_post(info.context.viewer, original_id),
            deleted_id=opaque.post_id(removed_id) if removed_id else None,
        )


def creation(input: CreatePostInput) -> dict[str, Any]:
    """The arguments of `create_post`."""
    parent_id = given(input.reply_to_id)
    return {
        "content": _content(input),
        "external_id": given(input.external_id),
        "reply_to": None if parent_id is None else opaque.require_post_id(parent_id),
        "address": writing.Address(
            given(input.channel_ids) or (),
            given(input.to_followers),
            bool(input.as_comment),
            given(input.mentions) or (),
        ),
        "created_at": given(input.created_at),
    }


def _content(input: CreatePostInput | EditPostInput) -> Any:
    return sent(
        text=input.text,
        data=input.data,
        app_data=input.app_data,
        expires_at=input.expires_at,
        audience=input.audience or UNSET,
        tags=() if input.tags is None else input.tags,
    )


def post_loader(viewer: Viewer, shown: Iterable[StoredPost]) -> PostLoader:
    return Loader(viewer, {post.id: post for post in shown})


def visible_posts(viewer: Viewer, post_ids: Iterable[int | None]) -> PostLoader:
    return post_loader(viewer, viewer.posts(list(filter(None, post_ids)), rules.looked_up))


def post_node(post: StoredPost, loader: PostLoader) -> Post:
    authors = _authors(loader)
    return Post(
        id=opaque.post_id(post.id),
        author=user_node(authors.by_id[post.author_id], authors),
        text=post.text,
        created_at=ids.time_of(post.id),
        external_id=post.external_id if post.author_id == loader.viewer.id else None,
        stored=post,
        loader=loader,
    )


def post_in(loader: PostLoader, post_id: int | None) -> Post | None:
    post = loader.by_id.get(post_id or 0)
    return post_node(post, loader) if post else None


def find_post(viewer: Viewer, post_id: int | None) -> Post | None:
    return post_in(visible_posts(viewer, [post_id]), post_id)


def find_posts(viewer: Viewer, post_ids: Iterable[int]) -> list[Post]:
    loader = visible_posts(viewer, post_ids)
    return [post_node(post, loader) for post in loader.by_id.values()]


def post_edges(
    viewer: Viewer, posts: list[StoredPost], sync_token: str | None = None
) -> list[PostEdge]:
    loader = post_loader(viewer, posts)
    return [
        PostEdge(cursor=opaque.post_cursor(post.id, sync_token), node=post_node(post, loader))
        for post in posts
    ]


def post_payload(info: Info, post: StoredPost | None, post_id: int) -> PostPayload:
    """A post that is hidden by now shows only what its id already tells."""
    viewer = info.context.viewer
    if post:
        return PostPayload(post=post_node(post, post_loader(viewer, [post])))
    blank = Post(
        id=opaque.post_id(post_id),
        author=user_node(Profile(""), Loader(viewer, {})),
        text="",
        created_at=ids.time_of(post_id),
        external_id=None,
        stored=StoredPost(post_id, "", deleted=True),
        loader=Loader(viewer, {}),
    )
    return PostPayload(post=blank)


def _created(info: Info, post: StoredPost) -> CreatePostPayload:
    (edge,) = post_edges(info.context.viewer, [post])
    return CreatePostPayload(post=edge.node, edge=edge)


class Paging(NamedTuple):
    """A list of posts that is paged either way. `last` and `before` take precedence."""

    window: Window
    behind: Window | None
    """What lies on the cursor's other side, with its own post."""
    is_backward: bool
    sync_token: str | None

    @classmethod
    def of(
        cls,
        first: int | None,
        after: str | None,
        last: int | None,
        before: str | None,
        *,
        ascending: bool,
    ) -> Self:
        size = limits.check_page_size("first", first)
        size = size if last is None else limits.check_page_size("last", last)
        start = None if after is None else opaque.parse_post_cursor("after", after)
        if is_backward := last is not None or before is not None:
            start = None if before is None else opaque.parse_post_cursor("before", before)
        if ascending != is_backward:
            window = Window(size, above=start.post_id if start else 0, ascending=True)
            behind = Window(0, below=window.above + 1)
        else:
            window = Window(size, below=start.older_than if start else ids.END)
            behind = Window(0, above=window.below - 1)
        return cls(window, start and behind, is_backward, start and start.sync_token)

    def in_order(self, found: list[StoredPost]) -> list[StoredPost]:
        return found[::-1] if self.is_backward else found

    def page_info(
        self, edges: list[PostEdge], has_more: bool, any_in: Callable[[Window], bool]
    ) -> PageInfo:
        has_behind = cache(partial(any_in, self.behind)) if self.behind else lambda: False
        flags: list[Callable[[], bool]] = [lambda: has_more, has_behind]
        return page_info(edges, *(flags[::-1] if self.is_backward else flags))


def newest_first(first: int | None, after: str | None) -> Window:
    below = ids.END if after is None else opaque.parse_post_cursor("after", after).older_than
    return Window(limits.check_page_size("first", first), below=below)


def oldest_first(first: int | None, after: str | None) -> Window:
    above = 0 if after is None else opaque.parse_post_cursor("after", after).post_id
    return Window(limits.check_page_size("first", first), above=above, ascending=True)


def source_posts(
    viewer: Viewer, source_id: str, first: int | None, after: str | None, asked: FilterInput | None
) -> PostConnection:
    page = posts_by(viewer, source_id, newest_first(first, after), post_filter(asked))
    return post_connection(viewer, page, after)


def post_connection(viewer: Viewer, page: Page[StoredPost], after: str | None) -> PostConnection:
    edges = post_edges(viewer, page.items)
    return PostConnection(edges=edges, page_info=forward_page_info(edges, page.has_more, after))


def original_ids(loader: PostLoader) -> set[int]:
    """A repost's counts and flags are its original's."""
    return {post.original_id for post in loader.by_id.values()}


@shared
def post_counts(loader: PostLoader) -> dict[int, Counts]:
    subjects = {post_id: counters.of_post(post_id) for post_id in original_ids(loader)}
    return counters.cached_counts(loader.viewer.app, subjects)


@shared
def _authors(loader: PostLoader) -> ProfileLoader:
    return profile_loader(loader.viewer, loader.viewer.authors_of(loader.by_id.values()))


@shared
def _parents(loader: PostLoader) -> PostLoader:
    return visible_posts(loader.viewer, (post.reply_to for post in loader.by_id.values()))


@shared
def _roots(loader: PostLoader) -> PostLoader:
    return visible_posts(loader.viewer, (post.comment_on for post in loader.by_id.values()))


def pinned_posts(loader: ProfileLoader, profile: Profile) -> list[Post]:
    if not (profile.pins and viewer_of_lists(loader).readable([profile.id])):
        return []
    return list(filter(None, (post_in(_pinned(loader), post_id) for post_id in profile.pinned_ids)))


@shared
def _pinned(loader: ProfileLoader) -> PostLoader:
    wanted = [post_id for profile in loader.by_id.values() for post_id in profile.pinned_ids]
    rule = rules.looked_up if all(map(is_channel, loader.by_id)) else rules.visible
    return post_loader(loader.viewer, loader.viewer.posts(wanted, rule))


@shared
def _originals(loader: PostLoader) -> PostLoader:
    return visible_posts(loader.viewer, (post.repost_of for post in loader.by_id.values()))


@shared
def _mentioned(loader: PostLoader) -> ProfileLoader:
    wanted = {user_id for post in loader.by_id.values() for user_id in post.mentions}
    return profile_loader(loader.viewer, loader.viewer.profiles(wanted))
