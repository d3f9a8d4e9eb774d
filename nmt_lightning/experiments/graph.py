"""The dependencies among the rows of a table."""

from collections.abc import Iterable
from graphlib import CycleError, TopologicalSorter

from nmt_lightning.errors import UserError
from nmt_lightning.systems.registry import build_system
from nmt_lightning.table import Table, load_table


class RowGraph:
    def __init__(self, table: Table) -> None:
        self.table = table
        self.dependencies = {name: build_system(row).get_dependencies() for name, row in table.rows.items()}
        for name, dependencies in self.dependencies.items():
            for dependency in dependencies:
                self._check_edge(name, dependency)
        try:
            TopologicalSorter(self.dependencies).prepare()
        except CycleError as error:
            raise UserError(f"these rows depend on one another: {', '.join(error.args[1][1:])}") from None

    def add_dependencies(self, names: Iterable[str]) -> list[str]:
        """Return `names` and their transitive dependencies, each row after those that it depends on."""
        rows = (row for name in names for row in [*self.add_dependencies(self.dependencies[name]), name])
        return list(dict.fromkeys(rows))

    def get_decoded_row(self, name: str) -> str | None:
        """Return the only row whose model `name` decodes, if there is one. `name` is then run with it."""
        row, dependencies = self.table.rows[name], self.dependencies[name]
        return dependencies[0] if row.model_of and len(dependencies) == 1 and not row.stage else None

    def get_decoding_rows(self, name: str | None) -> list[str]:
        """Return the rows that decode only the model of `name`, directly or not, each after its dependency."""
        direct_rows = (row for row in self.dependencies if name and self.get_decoded_row(row) == name)
        return [row for direct_row in direct_rows for row in [direct_row, *self.get_decoding_rows(direct_row)]]

    def get_sweep_rows(self, names: list[str]) -> list[str]:
        """Return the rows that a sweep must list to show `names` and their dependencies, less those that run anyway."""
        self.require_scored(names)
        rows = self.add_dependencies(names)
        decoded_rows = set(map(self.get_decoded_row, rows))
        return [
            row
            for row in rows
            if not self.get_decoded_row(row) and (row in decoded_rows or not self.table.rows[row].stage)
        ]

    def require_scored(self, names: Iterable[str]) -> None:
        for name in names:
            if self.table.get_row(name).stage:
                raise UserError(f"{name} is a stage and has no score; select a row that depends on it")

    def _check_edge(self, name: str, dependency_name: str) -> None:
        row, dependency = self.table.rows[name], self.table.get_row(dependency_name)
        if row.system:
            return
        if row.model_of and dependency.rerank_with:
            raise UserError(f"{name} would lose the rerankers of {dependency_name}; name that row's own models")
        if dependency.system or bool(dependency.backtranslate_with) != bool(row.synthetic_from):
            output = "back-translations" if row.synthetic_from else "network"
            raise UserError(f"{name} needs the {output} of {dependency_name}, which makes none")


def load_graph(table_name: str | None) -> RowGraph:
    table = load_table(table_name)
    try:
        return RowGraph(table)
    except UserError as error:
        raise UserError(f"{table_name}: {error}") from None
