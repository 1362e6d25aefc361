"""An operation compiled into a plan: a tree of the fields to write, each with its resolver.

Fragments, `@skip`, `@include` and the merging of fields are settled here, once, so that a request
only walks the tree. A plan is data. No text from a request becomes code.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import orjson
from graphql import (
    FieldNode,
    FragmentDefinitionNode,
    FragmentSpreadNode,
    GraphQLField,
    GraphQLIncludeDirective,
    GraphQLList,
    GraphQLNonNull,
    GraphQLObjectType,
    GraphQLSchema,
    GraphQLSkipDirective,
    OperationDefinitionNode,
    OperationType,
    SelectionSetNode,
    get_directive_values,
    is_abstract_type,
    is_leaf_type,
)
from graphql.execution import VariableValues

from feed_api.binding import declaration

# Measured with tracemalloc, and rounded up.
_BYTES_PER_FIELD = 700
_BYTES_PER_USE = 10
_AS_IS: dict[str, type] = {"String": str, "ID": str, "Boolean": bool}


@dataclass(slots=True, eq=False)
class Shape:
    """How a value is written: as a scalar (`coerce`), a list (`item`) or an object."""

    nullable: bool
    coerce: Callable[[Any], Any] | None = None
    item: "Shape | None" = None
    selections: "tuple[tuple[GraphQLObjectType, tuple[Field, ...]], ...]" = ()
    """The fields to write for each type that the object can have."""
    fields: "tuple[Field, ...] | None" = None
    """The same, if it can have only one."""
    as_is: type | None = None
    """The Python type whose values need no coercing."""


@dataclass(slots=True, eq=False)
class Field:
    name: str
    """As schema.graphql has it."""
    key: str
    label: bytes
    """The key as JSON, between a comma and a colon."""
    parent: GraphQLObjectType
    definition: GraphQLField
    nodes: list[FieldNode]
    read: Callable[[Any], Any] | None
    shape: Shape


@dataclass(slots=True, eq=False)
class Plan:
    schema: GraphQLSchema
    kind: OperationType
    fields: tuple[Field, ...]
    with_arguments: list[Field]
    size: int
    """The bytes that it takes in memory, beyond its document."""
    allowed_lengths: object = None
    """The lengths of lists with which it last passed the cost check."""


def compile_plan(
    schema: GraphQLSchema,
    operation: OperationDefinitionNode,
    fragments: dict[str, FragmentDefinitionNode],
    variables: VariableValues,
) -> Plan:
    """Of the variables, only those in `@skip` and `@include` are read."""
    root = schema.get_root_type(operation.operation)
    assert root is not None
    compiler = _Compiler(schema, fragments, variables)
    fields = compiler.select(root, [operation.selection_set])
    every = compiler.fields.values()
    size = _BYTES_PER_FIELD * len(every) + _BYTES_PER_USE * compiler.uses
    with_arguments = [field for field in every if field.definition.args]
    return Plan(schema, operation.operation, fields, with_arguments, size)


class _Compiler:
    def __init__(
        self,
        schema: GraphQLSchema,
        fragments: dict[str, FragmentDefinitionNode],
        variables: VariableValues,
    ) -> None:
        self._schema, self._fragments, self._variables = schema, fragments, variables
        # A fragment's fields are compiled once, however often it is spread.
        self.fields: dict[tuple[object, ...], Field] = {}
        self.uses = 0

    def select(self, kind: GraphQLObjectType, sets: list[SelectionSetNode]) -> tuple[Field, ...]:
        by_key: dict[str, list[FieldNode]] = {}
        for node in self._collect(kind, sets, set()):
            by_key.setdefault((node.alias or node.name).value, []).append(node)
            self.uses += 1
        return tuple(self._field(kind, key, nodes) for key, nodes in by_key.items())

    def _collect(
        self, kind: GraphQLObjectType, sets: list[SelectionSetNode], spread: set[str]
    ) -> Iterable[FieldNode]:
        """CollectFields, of the GraphQL specification."""
        node: Any
        for node in (node for each in sets for node in each.selections):
            if node.directives and not self._is_included(node):
                continue
            if isinstance(node, FieldNode):
                yield node
                continue
            if isinstance(node, FragmentSpreadNode):
                if node.name.value in spread:
                    continue
                spread.add(node.name.value)
                node = self._fragments[node.name.value]
            if not node.type_condition or kind in self._possible(node.type_condition.name.value):
                yield from self._collect(kind, [node.selection_set], spread)

    def _is_included(self, node: FieldNode) -> bool:
        skip = get_directive_values(GraphQLSkipDirective, node, self._variables)
        if skip and skip["if"]:
            return False
        include = get_directive_values(GraphQLIncludeDirective, node, self._variables)
        return not include or bool(include["if"])

    def _possible(self, type_name: str) -> list[GraphQLObjectType]:
        kind: Any = self._schema.type_map[type_name]
        return self._schema.get_possible_types(kind) if is_abstract_type(kind) else [kind]

    def _field(self, parent: GraphQLObjectType, key: str, nodes: list[FieldNode]) -> Field:
        identity = (parent, *map(id, nodes))
        if identity not in self.fields:
            name, read = nodes[0].name.value, None
            definition = self._schema.get_field(parent, name)
            assert definition is not None
            if declared := declaration(definition):
                name, read = declared
            label, shape = b",%b:" % orjson.dumps(key), self._shape(definition.type, nodes)
            self.fields[identity] = Field(name, key, label, parent, definition, nodes, read, shape)
        return self.fields[identity]

    def _shape(self, kind: Any, nodes: list[FieldNode]) -> Shape:
        nullable = not isinstance(kind, GraphQLNonNull)
        kind = kind if nullable else kind.of_type
        if isinstance(kind, GraphQLList):
            return Shape(nullable, item=self._shape(kind.of_type, nodes))
        if is_leaf_type(kind):
            return Shape(nullable, kind.coerce_output_value, as_is=_AS_IS.get(kind.name))
        sets = [node.selection_set for node in nodes if node.selection_set]
        selections = tuple((each, self.select(each, sets)) for each in self._possible(kind.name))
        fields = None if is_abstract_type(kind) else selections[0][1]
        return Shape(nullable, selections=selections, fields=fields)
