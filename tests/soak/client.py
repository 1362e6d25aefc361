"""One connection, acting at random for users that no other client acts for."""

import http.client
import random
import threading
import time
from datetime import UTC, datetime, timedelta

from feed_api.auth.secret import mint_token
from tests.soak.ledger import NEVER, REQUEST_SECONDS, TOP, ClientCopy, id_of
from tests.support.running import post_graphql
from tests.support.wire import CREATE_POST, SECRET

NODES = "edges { node { id text } }"
FEED = f"""query($first: Int, $after: String, $filter: PostFilter) {{
  feed(first: $first, after: $after, filter: $filter) {{
  {NODES} pageInfo {{ hasNextPage endCursor }} syncToken }} }}"""
CATCH_UP = f"""query($since: String!, $first: Int) {{ catchUp(since: $since, first: $first) {{
  {NODES} syncToken hasMore reset }} }}"""
DELETE = "mutation($id: ID!) { deletePost(id: $id) { deletedId } }"
RELATE = "mutation($id: String!) {{ {}(userId: $id) {{ __typename }} }}"
HIDE = "mutation($id: ID!) { editPost(input: {id: $id, audience: ONLY_ME}) { __typename } }"
REACT = 'mutation($id: ID!) {{ {}(id: $id, kind: "🎉") {{ __typename }} }}'
BOOKMARK = "mutation($id: ID!) {{ {}(id: $id) {{ __typename }} }}"
BOOKMARKS = f"query($first: Int) {{ bookmarks(first: $first) {{ {NODES} }} }}"
THREAD = f"""query($id: ID!) {{ post(id: $id) {{
  reactions {{ count }} commentCount comments(first: 100) {{ {NODES} }} }} }}"""
SAVE_CHANNEL = """mutation($id: String!) {
  saveChannel(input: {channelId: $id, isPrivate: true}) { __typename } }"""
SET_ROLE = """mutation($id: String!, $user: String!, $role: ChannelRole!) {
  setChannelMembers(channelId: $id, members: [{userId: $user, role: $role}]) { __typename } }"""
REMOVE = """mutation($id: ID!, $channel: String!) {
  removeFromChannel(id: $id, channelId: $channel) { __typename } }"""
COUNTS = "{ me { followerCount followingCount } }"

RETRY_SECONDS = 0.05
MAX_FOLLOWING = 10
TAG = "rare"
TENANT_CLAIM = "org_id"
CHANNELS = "rowing", "chess"
SERVICE = "back end"


class Stopped(Exception):
    pass


class Client:
    def __init__(self, server, ledger, stop, users, everyone, seed):
        """`everyone` is the users of this client's tenant."""
        self.users = users
        self._ledger, self._stop, self._everyone = ledger, stop, everyone
        self._connection = server.connect()
        self._random = random.Random(seed)
        tenant = users[0].partition("/")[0]
        claims = {TENANT_CLAIM: tenant} if tenant else {}
        self._tokens = {
            name: "Bearer "
            + mint_token(
                SECRET,
                id_of(name) or name,
                seconds=86_400,
                service=name == SERVICE,
                more_claims=claims,
            )
            for name in (*users, SERVICE)
        }
        self._channels = [f"{tenant}/{channel}" for channel in CHANNELS]
        # The rest keep their follows, since a change resets catch-up and so leaves it unchecked.
        self._restless = users[::2]
        self._moderator = users[1]
        self._copies = {}
        self._written = 0
        self.acting = threading.Lock()

    def settle_in(self):
        for channel in self._channels:
            self._send("channels saved", SERVICE, SAVE_CHANNEL, id=id_of(channel))
            self._set_role(SERVICE, self._moderator, channel, "MODERATOR")
        for user in self.users:
            for _ in range(MAX_FOLLOWING // 2):
                self._relate(user, "follow", self._someone_but(user))
            if user != self._moderator:
                self._set_role(SERVICE, user, self._random.choice(self._channels), "MEMBER")

    def write(self):
        writes = {
            self._post: 55,
            self._delete: 8,
            self._change_follows: 12,
            self._change_role: 4,
            self._hide: 5,
            self._react: 8,
            self._comment: 4,
            self._bookmark: 4,
        }
        self._random.choices(list(writes), writes.values())[0](self._random.choice(self.users))

    def read(self):
        reads = self._scroll, self._catch_up, self._read_bookmarks, self._read_thread
        self._random.choices(reads, [46, 46, 4, 4])[0](self._random.choice(self.users))

    def check_everything(self):
        """Once all is settled, a page that lacks nothing and has nothing extra is exact."""
        following = self._ledger.following
        for user in self.users:
            self._catch_up(user)
            self._ledger.count("posts in the final feeds", self._walk(user, 100, pages=10**6))
            self._read_bookmarks(user)
            for post in self._recent(user, 20):
                self._check_thread(post)
            true = {
                "followerCount": sum(user in following[other] for other in self._everyone),
                "followingCount": len(following[user]),
            }
            said = self._send("counts", user, COUNTS)
            self._ledger.expect(said == true, f"{user}: counts are {said}, not {true}")

    def _recent(self, author, count):
        """Leaves out those that could expire during a request about them."""
        recent = self._ledger.posts_by(author)[-count:]
        return [post for post in recent if not post.expires_within(REQUEST_SECONDS)]

    def _open_post(self):
        """One that all may see. It is by this client's users, so nobody else can be hiding it."""
        recent = self._recent(self._random.choice(self.users), 3)
        posts = [post for post in recent if not (post.deleting or post.hiding or post.channel)]
        return self._random.choice(posts) if posts else None

    def _new_text(self, user):
        self._written += 1
        return f"<{user} {self._written}>"

    def _post(self, user):
        chance, channels = self._random.random, sorted(self._ledger.channels[user])
        post = self._ledger.draft(
            user,
            self._new_text(user),
            tags=(TAG,) * (chance() < 0.1),
            channel=self._random.choice(channels) if channels and chance() < 0.15 else None,
        )
        given = _input(post)
        if chance() < 0.1:
            seconds = REQUEST_SECONDS + self._random.uniform(0, 15)
            post.expires_at = time.monotonic() + seconds
            given["expiresAt"] = (datetime.now(UTC) + timedelta(seconds=seconds)).isoformat()
        post_id = self._send("posts", user, CREATE_POST, input=given)["post"]["id"]
        self._ledger.acknowledge(post, post_id, time.monotonic())
        again = self._random.choice(self._ledger.posts_by(user)[-50:])
        if chance() < 0.1 and not (again.deleting or again.channel) and again.expires_at == NEVER:
            answer = self._send("repeated posts", user, CREATE_POST, input=_input(again))
            self._ledger.expect(answer["post"]["id"] == again.id, f"{again} made {answer}")

    def _delete(self, user):
        if recent := self._recent(user, 10):
            post = self._random.choice(recent)
            if not post.deleting and post.expires_at == NEVER:
                self._ledger.events["post.deleted", user, post.id] += 1
            post.deleting = True
            self._send("deletes", user, DELETE, id=post.id)
            post.deleted_at = min(post.deleted_at, time.monotonic())

    def _hide(self, user):
        if recent := [
            post for post in self._recent(user, 10) if not (post.deleting or post.hiding)
        ]:
            post = self._random.choice(recent)
            post.hiding = True
            if post.channel:
                given = {"id": post.id, "channel": id_of(post.channel)}
                self._send("posts removed by a moderator", self._moderator, REMOVE, **given)
            else:
                self._send("audiences narrowed", user, HIDE, id=post.id)
            post.hidden_at = time.monotonic()

    def _react(self, user):
        if post := self._open_post():
            verb = "unreact" if user in post.reactors else "react"
            self._send("reactions made or undone", user, REACT.format(verb), id=post.id)
            post.reactors ^= {user}

    def _comment(self, user):
        if post := self._open_post():
            text = self._new_text(user)
            given = {"text": text, "externalId": text, "replyToId": post.id, "asComment": True}
            self._send("comments", user, CREATE_POST, input=given)
            post.comments.append(text)

    def _bookmark(self, user):
        if post := self._open_post():
            saved = self._ledger.bookmarks[user]
            verb = "unbookmark" if post in saved else "bookmark"
            self._send("bookmarks made or undone", user, BOOKMARK.format(verb), id=post.id)
            (saved.append if verb == "bookmark" else saved.remove)(post)

    def _change_role(self, _):
        user, channel = self._random.choice(self._restless), self._random.choice(self._channels)
        if channel in self._ledger.channels[user]:
            self._set_role(self._moderator, user, channel, self._random.choice(["NONE", "BANNED"]))
        else:
            self._set_role(SERVICE, user, channel, "MEMBER")

    def _set_role(self, actor, user, channel, role):
        self._send("roles set", actor, SET_ROLE, id=id_of(channel), user=id_of(user), role=role)
        channels = self._ledger.channels[user]
        (channels.discard if role in ("NONE", "BANNED") else channels.add)(channel)

    def _change_follows(self, _):
        user = self._random.choice(self._restless)
        following = sorted(self._ledger.following[user])
        if self._random.random() < len(following) / MAX_FOLLOWING:
            self._relate(user, "unfollow", self._random.choice(following))
        else:
            self._relate(user, "follow", self._someone_but(user))

    def _relate(self, user, verb, other):
        self._send(f"{verb}s", user, RELATE.format(verb), id=id_of(other))
        following = self._ledger.following[user]
        if (other in following) != (verb == "follow"):
            event_type = "follow.created" if verb == "follow" else "follow.deleted"
            self._ledger.events[event_type, user, other] += 1
        (following.add if verb == "follow" else following.discard)(other)

    def _someone_but(self, user):
        """A long tail, so that a few are always pulled and some cross the threshold."""
        others = [other for other in self._everyone if other != user]
        return self._random.choices(others, [1 / (rank + 2) for rank in range(len(others))])[0]

    def _read_bookmarks(self, user):
        read = self._ledger.begin_read(user)
        page = self._send("pages of bookmarks", user, BOOKMARKS, first=10)
        self._ledger.check_bookmarks(read, [node["id"] for node in _nodes(page)], size=10)

    def _read_thread(self, user):
        if recent := self._recent(user, 5):
            self._check_thread(self._random.choice(recent), with_counts=False)

    def _check_thread(self, post, with_counts=True):
        """Counts are exact only once the workers are idle."""
        found = self._send("threads", post.author, THREAD, id=post.id)
        self._ledger.expect((found is None) == post.deleting, f"{post} is read as {found}")
        if found and not post.channel:
            texts = [node["text"] for node in _nodes(found["comments"])]
            self._ledger.expect(sorted(texts) == sorted(post.comments), f"{post} has {found}")
            counts = sum(each["count"] for each in found["reactions"]), found["commentCount"]
            is_right = not with_counts or counts == (len(post.reactors), len(post.comments))
            self._ledger.expect(is_right, f"{post} has {found}")

    def _scroll(self, user):
        size, pages = self._random.choices([(20, 1), (5, 3), (100, 3)], [80, 17, 3])[0]
        is_filtered = self._random.random() < 0.1
        self._walk(user, *((5, 2, TAG) if is_filtered else (size, pages)))

    def _walk(self, user, size, pages, tag=None):
        after, below, shown = None, TOP, 0
        kind, wanted = ("filtered pages", {"tags": [tag]}) if tag else ("feed pages", None)
        for _ in range(pages):
            read = self._ledger.begin_read(user, tag)
            page = self._send(kind, user, FEED, first=size, after=after, filter=wanted)
            nodes, has_next = _nodes(page), page["pageInfo"]["hasNextPage"]
            self._ledger.check_page(read, nodes, size=size, has_next=has_next, below=below)
            shown += len(nodes)
            if user not in self._copies and not tag:
                ids = [node["id"] for node in nodes]
                self._copies[user] = ClientCopy(page["syncToken"], ids, has_next)
            if not has_next:
                break
            after, below = page["pageInfo"]["endCursor"], nodes[-1]["id"]
        return shown

    def _catch_up(self, user):
        if user not in self._copies:
            self._walk(user, 20, pages=1)
        copy, read, more = self._copies[user], self._ledger.begin_read(user), True
        while more:
            answer = self._send("catch-up polls", user, CATCH_UP, since=copy.token, first=50)
            if answer["reset"]:
                del self._copies[user]
                return
            self._ledger.count("catch-up polls answered without a reset")
            self._ledger.check_shown(read, _nodes(answer))
            copy.caught.update(node["id"] for node in _nodes(answer))
            copy.token, more = answer["syncToken"], answer["hasMore"]
        self._ledger.check_caught_up(read, copy)

    def _send(self, kind, user, query, /, **variables):
        """Until it is answered. Every mutation here is safe to repeat."""
        while not self._stop.is_set():
            try:
                reply = post_graphql(self._connection, self._tokens[user], query, variables)
            except (ConnectionError, http.client.HTTPException) as error:
                self._connection.close()
                if not isinstance(error, ConnectionRefusedError):
                    self._ledger.count("requests cut off and sent again")
            else:
                if "errors" not in reply:
                    self._ledger.count("operations")
                    self._ledger.count(kind)
                    return next(iter(reply["data"].values()))
                if reply["errors"][0]["extensions"]["code"] != "UNAVAILABLE":
                    raise RuntimeError(f"{kind} by {user}: {reply['errors']}")
                self._ledger.count("requests answered UNAVAILABLE and sent again")
            time.sleep(RETRY_SECONDS)
        raise Stopped


def _input(post):
    channel_ids = [id_of(post.channel)] if post.channel else None
    return {
        "text": post.text,
        "externalId": post.text,
        "tags": post.tags,
        "channelIds": channel_ids,
    }


def _nodes(connection):
    return [edge["node"] for edge in connection["edges"]]
