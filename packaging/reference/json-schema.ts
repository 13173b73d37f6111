// A JSON Schema of a whole stack file. Only the parser checks ranges, and rules that span keys.
import { type Form, type Group, isGroup, type Key, pluginsIn, wordsIn } from "./keys";

type Schema = Record<string, unknown>;

/** A stack file is looser than the types: YAML makes numbers of names, and people put numbers in quotes. */
const definitions = {
  text: { type: ["string", "integer"] },
  number: { type: ["number", "string"], pattern: "^\\d+$" },
  share: { type: "string", pattern: "^\\d+%$" },
  boolean: { type: ["boolean", "string"], pattern: "^(true|false|yes|no)$" },
  secret: {
    type: "object",
    properties: { secure: { type: "string", description: "As `pulumi config set --secret` writes it." } },
    required: ["secure"],
    additionalProperties: false,
  },
  anything: {},
};

const blank = { type: "null" };
const commaSeparated = { type: "string", pattern: "," };

function alternativesTo(form: Form): Schema[] {
  switch (form.kind) {
    case "word":
      return [];
    case "group":
      return [objectOf(form)];
    case "map":
      return [{ type: "object", additionalProperties: schemaOf(form.of, [blank]) }];
    case "list": {
      const commas = form.of.every(isGroup) ? [] : [commaSeparated];
      return [{ type: "array", items: schemaOf(form.of) }, ...alternatives(form.of), ...commas];
    }
    default:
      return [{ $ref: `#/definitions/${form.kind}` }];
  }
}

function alternatives(forms: readonly Form[]): Schema[] {
  const words = wordsIn(forms);
  return [...(words.length > 0 ? [{ enum: words }] : []), ...forms.flatMap(alternativesTo)];
}

function schemaOf(forms: readonly Form[], more: readonly Schema[] = []): Schema {
  const all = [...new Map([...alternatives(forms), ...more].map((each) => [JSON.stringify(each), each])).values()];
  const [first] = all;
  // JSON Schema ignores any keyword beside a `$ref`.
  return first && all.length === 1 && !first.$ref ? first : { anyOf: all };
}

/** Editors pick a plugin's keys far better from `if` and `then` than from `anyOf`. */
function byPlugin(plugins: ReadonlyMap<string, Group>): Schema {
  const pluginKey = [...plugins.values()][0]?.keys.find(({ name }) => name === "plugin");
  return {
    type: "object",
    properties: { plugin: { description: pluginKey?.meaning, enum: [...plugins.keys()] } },
    required: ["plugin"],
    allOf: [...plugins].map(([name, group]) => ({
      if: { properties: { plugin: { const: name } }, required: ["plugin"] },
      then: objectOf(group),
    })),
  };
}

function propertyOf(key: Key): Schema {
  const plugins = pluginsIn(key);
  return {
    description: key.fallback ? `${key.meaning} Default: ${key.fallback}.` : key.meaning,
    ...(plugins.size > 0 ? byPlugin(plugins) : schemaOf(key.forms, key.required ? [] : [blank])),
  };
}

function objectOf({ keys }: Group): Schema {
  const required = keys.flatMap((key) => (key.required ? key.name : []));
  return {
    type: "object",
    properties: Object.fromEntries(keys.map((key) => [key.name, propertyOf(key)])),
    ...(required.length > 0 && { required }),
    additionalProperties: false,
  };
}

/** No section is required, since one may come from `Pulumi.yaml` or from an environment. */
export function jsonSchema(sections: readonly Key[]): Schema {
  return {
    $schema: "http://json-schema.org/draft-07/schema#",
    $comment: "Written by `npm run docs`, from the settings' types and doc comments.",
    title: "A Pulumi stack file with Weft's settings",
    type: ["object", "null"],
    properties: {
      config: {
        type: ["object", "null"],
        properties: Object.fromEntries(sections.map((key) => [`weft:${key.name}`, propertyOf(key)])),
        patternProperties: { "^(?!weft:)": {} },
        additionalProperties: false,
      },
    },
    definitions,
  };
}
