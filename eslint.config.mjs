import { readdirSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import js from "@eslint/js";
import { defineConfig } from "eslint/config";
import typescript from "typescript-eslint";

const forbid = (...patterns) => ({ "@typescript-eslint/no-restricted-imports": ["error", { patterns }] });

/** From the top down. A layer imports only itself and the layers below it, and type imports count. */
const layers = [
  "cli",
  "components/cluster-network",
  "components/canal",
  // The other components, which import none of each other.
  "components",
  "components/core/contract",
  "components/core/resources",
  "components/core/uninstall",
  "components/core/adoption",
  "components/core/rollout",
  "components/core/plan",
  "components/core/ssh",
  "components/core/kube",
  "components/core/config",
  "cluster/steps",
  "cluster/migration",
  "cluster/uninstall",
  "cluster/global",
  "cluster/rollout",
  "cluster/diagnosis",
  "cluster/probe",
  "cluster/drift",
  "cluster/nodes",
  "cluster/state",
  "cluster/user-checks",
  "cluster/api",
  "cluster",
];

const root = import.meta.dirname;
const components = readdirSync(join(root, "components")).filter((name) => name !== "core" && !name.includes("."));
const plugins = components.filter((name) => !["cluster-network", "kube-proxy", "node-join"].includes(name));
const folders = layers.flatMap((layer) =>
  layer === "components"
    ? components.map((name) => `components/${name}`).filter((folder) => !layers.includes(folder))
    : layer,
);

/** The folder that a file belongs to, and its layer. A file in a new folder of the core has neither. */
function layerOf(file) {
  const folder = folders.find((each) =>
    each === "cluster" ? dirname(file) === each : `${file}/`.startsWith(`${each}/`),
  );
  return folder && { folder, depth: layers.indexOf(layers.includes(folder) ? folder : "components") };
}

const layerRule = {
  create(context) {
    const file = relative(root, context.filename);
    const own = layerOf(file);
    const check = ({ source }) => {
      if (!source?.value.startsWith(".")) return;
      const other = layerOf(join(dirname(file), source.value));
      if (own && other && (other.folder === own.folder || other.depth > own.depth)) return;
      context.report({ node: source, message: "Imports run one way, in the order of `layers` in eslint.config.mjs." });
    };
    return { ImportDeclaration: check, ExportNamedDeclaration: check, ExportAllDeclaration: check };
  },
};

const pulumi = {
  regex: "^@pulumi/",
  allowTypeImports: true,
  message: "Only core/resources/ and the files that declare a component's resources load Pulumi.",
};
const pluginFolders = {
  regex: `/(${plugins.join("|")})(/|$)`,
  message: "Only components/cluster-network/plugins.ts imports a plugin's folder.",
};

// `external` is also a plain word, and what general code advises when Weft cannot run a plugin.
const named = `/${plugins.filter((name) => name !== "external").join("|")}/i`;
const pluginNames = {
  selector: `Identifier[name=${named}], Literal[raw=${named}], TemplateElement[value.raw=${named}]`,
  message: "General code names no plugin. Put this in the plugin's agent, or in known-networks.ts.",
};

export default defineConfig(
  { ignores: ["dist"] },
  js.configs.recommended,
  {
    files: ["**/*.ts", "**/*.mts"],
    extends: [typescript.configs.strictTypeChecked],
    languageOptions: { parserOptions: { project: ["tsconfig.json", "test/tsconfig.json"] } },
    rules: {
      "@typescript-eslint/consistent-type-imports": "error",
      "@typescript-eslint/no-confusing-void-expression": ["error", { ignoreArrowShorthand: true }],
      // The Kubernetes client declares its JSON shapes as classes.
      "@typescript-eslint/no-misused-spread": "off",
      "@typescript-eslint/no-unsafe-class-instance-assignment": "off",
      "@typescript-eslint/no-unused-vars": ["error", { argsIgnorePattern: "^_", varsIgnorePattern: "^_" }],
      "@typescript-eslint/restrict-template-expressions": ["error", { allowNumber: true, allowNullish: false }],
      curly: ["error", "multi-line"],
      eqeqeq: "error",
    },
  },
  {
    files: ["index.ts", "{cli,components,cluster,packaging}/**/*.ts"],
    rules: {
      "@typescript-eslint/explicit-function-return-type": ["error", { allowExpressions: true }],
    },
  },
  {
    files: ["{cli,components,cluster}/**/*.ts"],
    ignores: ["components/index.ts"],
    plugins: { weft: { rules: { layers: layerRule } } },
    rules: { "weft/layers": "error" },
  },
  {
    files: ["{components,cluster}/**/*.ts"],
    ignores: [
      "components/core/resources/**",
      "components/*/index.ts",
      "components/{cluster-network/stack-config,contiv/failover,node-join/etcd-certificates}.ts",
    ],
    rules: forbid(pulumi),
  },
  { files: ["cli/**/*.ts"], rules: forbid(pluginFolders) },
  {
    files: ["index.ts", "{cli,components,cluster}/**/*.ts"],
    ignores: [
      `components/{${plugins.join(",")}}/**`,
      "components/{cluster-network/plugins,cluster-network/migration/pairs,core/plan/known-networks}.ts",
      // These read what others have written, in the others' words.
      "cli/import/{kismatic.ts,kubespray/**}",
      "components/core/{adoption/cni-config,plan/direct-api}.ts",
      // Its messages have a real image as their example.
      "components/core/config/images.ts",
    ],
    rules: { "no-restricted-syntax": ["error", pluginNames] },
  },
  {
    // Tests reach into JSON, and a wrong guess about its shape fails the test.
    files: ["test/**/*.ts"],
    rules: {
      "@typescript-eslint/no-explicit-any": "off",
      "@typescript-eslint/no-non-null-assertion": "off",
      "@typescript-eslint/no-unsafe-argument": "off",
      "@typescript-eslint/no-unsafe-assignment": "off",
      "@typescript-eslint/no-unsafe-call": "off",
      "@typescript-eslint/no-unsafe-member-access": "off",
      "@typescript-eslint/no-unsafe-return": "off",
      "@typescript-eslint/restrict-template-expressions": "off",
    },
  },
  {
    files: ["**/*.cjs", "examples/**/*.js"],
    languageOptions: {
      sourceType: "commonjs",
      globals: { __dirname: "readonly", console: "readonly", module: "readonly", process: "readonly" },
    },
  },
);
