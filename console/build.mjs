// Builds the files that ship in the wheel. With --check, fails if the committed ones differ.
import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { basename } from "node:path";
import { build } from "esbuild";

const STATIC = "../src/kubewright/web/static";
const read = (path) => readFileSync(path, "utf8");

function licences() {
  const packages = Object.entries(JSON.parse(read("package-lock.json")).packages);
  const notices = packages
    .filter(([folder, { dev }]) => folder && !dev)
    .map(([folder, { version }]) => {
      const name = folder.split("node_modules/").at(-1);
      return `${name} ${version}\n\n${read(`${folder}/LICENSE`).trim()}\n`;
    });
  return ["console.js holds these libraries.\n", ...notices].join(`\n${"-".repeat(80)}\n`);
}

const { outputFiles } = await build({
  entryPoints: ["src/main.tsx", "src/style/main.css"],
  entryNames: "console",
  outdir: STATIC,
  write: false,
  bundle: true,
  minify: true,
  format: "esm",
  target: ["chrome120", "firefox125", "safari17"],
  legalComments: "none",
  banner: { js: "/* Built by `make console`. The libraries' notices are in licences.txt. */" },
});
const files = {
  ...Object.fromEntries(outputFiles.map(({ path, text }) => [basename(path), text])),
  "index.html": read("src/index.html"),
  "icon.svg": read("src/icon.svg"),
  "licences.txt": licences(),
};

if (process.argv.includes("--check")) {
  const stale = [...new Set([...Object.keys(files), ...readdirSync(STATIC)])].filter(
    (name) => !existsSync(`${STATIC}/${name}`) || read(`${STATIC}/${name}`) !== files[name],
  );
  if (stale.length) {
    console.error(`The console's ${stale.join(", ")} must be built again: run \`make console\`.`);
    process.exit(1);
  }
} else {
  mkdirSync(STATIC, { recursive: true });
  for (const [name, text] of Object.entries(files)) writeFileSync(`${STATIC}/${name}`, text);
}
