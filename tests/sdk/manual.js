// What the tables in docs/ say of each tool's parameters and result.

import { readFileSync } from "node:fs";
import { join } from "node:path";

/** The rows of a page's tables, each with its cells under their headings. */
function rowsOf(page) {
  const text = readFileSync(join(import.meta.dirname, "../../docs", page), "utf8");
  return text.match(/(^\|.*\n)+/gm).flatMap((table) => {
    const cellsOf = (line) => line.split(/(?<!\\)\|/).slice(1, -1);
    const [headings, , ...rows] = table.trim().split("\n").map(cellsOf);
    return rows.map((row) => Object.fromEntries(headings.map((name, at) => [name.trim(), row[at].trim()])));
  });
}

/** `name` is always there, and `name?` may be. The names in brackets after one are its own fields. */
function fieldsIn(cell) {
  return [...cell.matchAll(/`(\w+)(\??)`(?: \((`[^)]*)\))?/g)].map(([, name, mark, inner]) => ({
    name,
    isOptional: mark === "?",
    fields: inner && fieldsIn(inner),
  }));
}

function fieldsUnder(heading, ...pages) {
  return pages.flatMap(rowsOf).flatMap((row) => fieldsIn(row[heading] ?? ""));
}

// A record leaves out whatever has no value.
const record = fieldsUnder("Field", "tasks.md", "checks.md", "undo.md").map(({ name }) => ({
  name,
  isOptional: true,
}));

const SHAPES = {
  task: [...record, ...fieldsUnder("Field of a task", "mcp.md")],
  page: fieldsUnder("Field of a page", "mcp.md"),
  diagnosis: fieldsUnder("Field of a diagnosis", "agents.md"),
  screen: fieldsUnder("Field of a screen", "terminals.md"),
  status: fieldsUnder("Field of a status", "collab.md"),
};

function toolsOf(page, prefix = "", shared = "") {
  let parameters;
  return rowsOf(page).flatMap((row) => {
    if (!row.Tool) return [];
    if (row.Parameters !== "The same") parameters = `${shared} ${row.Parameters}`;
    const shapes = Object.keys(SHAPES).filter((shape) =>
      new RegExp(`\\ba ${shape}\\b`, "i").test(row.Returns),
    );
    const tool = {
      parameters: fieldsIn(parameters).map(({ name }) => name),
      required: [...parameters.matchAll(/\*\*`(\w+)`/g)].map(([, name]) => name),
      forms: (shapes.length ? shapes : [""]).map((shape) => [
        ...(SHAPES[shape] ?? []),
        ...fieldsIn(row.Returns),
      ]),
    };
    return fieldsIn(row.Tool).map(({ name }) => [prefix + name, tool]);
  });
}

export const TOOLS = new Map([
  ...toolsOf("mcp.md"),
  ...toolsOf("terminals.md"),
  ...toolsOf("collab.md", "collab_", "**`repoPath`**"),
]);

function differences(value, fields, path) {
  if (Array.isArray(value)) return value.flatMap((entry) => differences(entry, fields, path));
  const unknown = Object.keys(value).filter((key) => !fields.some(({ name }) => name === key));
  return unknown
    .map((key) => `${path}.${key} is not documented`)
    .concat(
      fields.flatMap(({ name, isOptional, fields: inner }) => {
        if (!(name in value)) return isOptional ? [] : [`${path}.${name} is missing`];
        return inner && value[name] ? differences(value[name], inner, `${path}.${name}`) : [];
      }),
    );
}

/** How a result differs from the nearest of the forms that its tool is said to return. */
export function faultsOf(tool, result) {
  const all = TOOLS.get(tool).forms.map((fields) => differences(result, fields, tool));
  return all.sort((one, other) => one.length - other.length)[0];
}
