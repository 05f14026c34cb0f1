// WGSL for CodeMirror. The tokens are enough to colour, indent and comment it.

import type { StreamParser, StringStream } from "@codemirror/language";

const KEYWORD =
  /^(alias|break|case|const|const_assert|continue|continuing|default|diagnostic|discard|else|enable|fn|for|if|let|loop|override|requires|return|struct|switch|var|while)$/;
const TYPE = /^(bool|[fiu](16|32|64)|vec[234][fhiu]?|mat[234]x[234][fh]?|array|atomic|ptr)$/;
const ATOM = /^(true|false|storage|uniform|workgroup|private|function|read|read_write)$/;
const NUMBER = /^(0x[\da-f.]+(p[+-]?\d+)?|(\d+\.?\d*|\.\d+)(e[+-]?\d+)?)(l?[fhiu])?/i;

interface State {
  comments: number; // block comments nest
  brackets: number;
}

function token(stream: StringStream, state: State) {
  if (stream.match("/*")) state.comments++;
  if (state.comments) {
    if (stream.match("*/")) state.comments--;
    else stream.match(/^([^*/]+|\*|\/(?!\*))/);
    return "comment";
  }
  if (stream.eatSpace()) return null;
  if (stream.match(/^\/\/.*/)) return "comment";
  if (stream.match(/^(@|#|%%)\w+/)) return "meta";
  if (stream.match(NUMBER)) return "number";
  if (stream.match(/^[\p{L}_][\p{L}\d_]*/u)) {
    const word = stream.current();
    if (KEYWORD.test(word)) return "keyword";
    if (TYPE.test(word)) return "variableName.standard";
    if (ATOM.test(word)) return "atom";
    return stream.peek() === "(" ? "propertyName" : "variableName";
  }
  const sign = stream.next() ?? "";
  if ("{([".includes(sign)) state.brackets++;
  if ("})]".includes(sign)) state.brackets--;
  return null;
}

export const parser: StreamParser<State> = {
  name: "wgsl",
  startState: () => ({ comments: 0, brackets: 0 }),
  token,
  indent: (state, after, { unit }) => Math.max(state.brackets - (/^[})\]]/.test(after) ? 1 : 0), 0) * unit,
  languageData: { commentTokens: { line: "//", block: { open: "/*", close: "*/" } }, indentOnInput: /^\s*[})]$/ },
};
