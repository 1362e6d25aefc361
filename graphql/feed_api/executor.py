"""Runs a plan, and writes its answer as JSON while it goes.

No tree of results is built, so the size of an answer is known exactly at every step, and one that
passes the limit has used no more memory than the limit.
"""

from typing import Any, NamedTuple

from graphql import GraphQLError, GraphQLObjectType, GraphQLSchema, located_error
from orjson import Fragment, dumps

from feed_api.context import Context
from feed_api.plan import Field, Plan, Shape
from feed_api.wire import MAX_ERRORS, encode
from feed_core.kernel.errors import BadInput

MAX_ANSWER_BYTES = 16 * 1024 * 1024
# The standard introspection query returns about 3,000 values.
MAX_INTROSPECTION_VALUES = 20_000

Arguments = dict[Field, dict[str, Any] | GraphQLError]
"""Each field's arguments in one request, or what is wrong with them."""
_Path = tuple["_Path", str | int] | None


class Info(NamedTuple):
    """What a resolver is told. Ours read `context`, and introspection reads the rest."""

    context: Context | None
    schema: GraphQLSchema
    parent_type: GraphQLObjectType


class Result(NamedTuple):
    data: Fragment | None
    errors: list[GraphQLError]


def execute(plan: Plan, arguments: Arguments, context: Context | None, root: Any = None) -> Result:
    """Fields run one by one, in order, as a mutation's must. Raises BadInput past a limit."""
    run = _Run(plan.schema, arguments, context)
    try:
        run.write_object(plan.fields, root, None)
    except _NullSpreads:
        return Result(None, run.errors)
    except _LimitPassed as limit:
        raise BadInput(str(limit)) from None
    return Result(Fragment(bytes(run.out)), run.errors)


class _NullSpreads(Exception):
    """A value that cannot be null has failed, so the nearest one above that can be, is."""


class _LimitPassed(BaseException):
    """Not an Exception, which would be noted against one field while the rest carry on."""


class _Run:
    def __init__(
        self, schema: GraphQLSchema, arguments: Arguments, context: Context | None
    ) -> None:
        self._schema, self._arguments, self._context = schema, arguments, context
        self._introspection_left = MAX_INTROSPECTION_VALUES
        self._error_kinds: set[type] = set()
        self.out = bytearray()
        self.errors: list[GraphQLError] = []

    def write_object(self, fields: tuple[Field, ...], source: Any, path: _Path) -> None:
        out = self.out
        start = opening = len(out)
        for field in fields:
            out += field.label
            shape = field.shape
            try:
                value = read(source) if (read := field.read) else self._resolve(field, source)
                # Most fields are text or objects, which this spares a call or two.
                if type(value) is shape.as_is:
                    out += dumps(value)
                elif shape.fields and value is not None:
                    self.write_object(shape.fields, value, (path, field.key))
                else:
                    self._write_value(field, shape, value, (path, field.key))
            except Exception as error:
                self._write_null(field, shape, error, (path, field.key), start + len(field.label))
            if (start := len(out)) > MAX_ANSWER_BYTES:
                raise _LimitPassed(
                    "The answer is too large; the limit is 16 MB. Ask for smaller pages. "
                    "Any mutation that has run stands."
                )
        # The brace takes the place of the first label's comma.
        out[opening : opening + 1] = b"{"
        out += b"}"

    def _resolve(self, field: Field, source: Any) -> Any:
        # Introspection has no page sizes to multiply beforehand, so it is counted as it runs.
        self._introspection_left -= field.parent.name.startswith("__")
        if self._introspection_left < 0:
            raise _LimitPassed(
                "The introspection query is too costly; "
                f"the limit is {MAX_INTROSPECTION_VALUES:,} values."
            )
        arguments = self._arguments.get(field, {})
        if isinstance(arguments, GraphQLError):
            raise arguments
        resolve: Any = field.definition.resolve
        return resolve(source, Info(self._context, self._schema, field.parent), **arguments)

    def _write_value(self, field: Field, shape: Shape, value: Any, path: _Path) -> None:
        if value is None:
            if not shape.nullable:
                raise TypeError(f"{field.parent}.{field.name} cannot be null.")
            self.out += b"null"
        elif shape.coerce:
            self.out += encode(shape.coerce(value))
        elif shape.item:
            self._write_list(field, shape.item, value, path)
        elif shape.fields is None:
            self.write_object(_fields_for(value, shape), value, path)
        else:
            self.write_object(shape.fields, value, path)

    def _write_list(self, field: Field, shape: Shape, items: Any, path: _Path) -> None:
        out = self.out
        opening = len(out)
        for index, item in enumerate(items):
            out += b","
            start = len(out)
            try:
                self._write_value(field, shape, item, (path, index))
            except Exception as error:
                self._write_null(field, shape, error, (path, index), start)
        out[opening : opening + 1] = b"["
        out += b"]"

    def _write_null(
        self, field: Field, shape: Shape, error: Exception, path: _Path, start: int
    ) -> None:
        """Note the error, and put null in the place of what was written of the failed value."""
        # Errors past those that a client is shown matter only to the log, which has one of a kind.
        is_wanted = len(self.errors) < MAX_ERRORS or type(error) not in self._error_kinds
        if is_wanted and not isinstance(error, _NullSpreads):
            self._error_kinds.add(type(error))
            self.errors.append(located_error(error, field.nodes, _steps(path)))
        if not shape.nullable:
            raise _NullSpreads from None
        self.out[start:] = b"null"


def _fields_for(value: Any, shape: Shape) -> tuple[Field, ...]:
    kind: Any
    for kind, fields in shape.selections:
        if kind.is_type_of(value, None):
            return fields
    raise TypeError(f"The field cannot hold a {type(value).__name__}.")


def _steps(path: _Path) -> list[str | int]:
    return [*_steps(path[0]), path[1]] if path else []
