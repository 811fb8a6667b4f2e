// Converts src/api/schemas.yaml for its two users.
//   node schemas.js cpp FILE     writes the schemas as a C++ string, which api/openapi.cc includes.
//   node schemas.js types FILE   writes the TypeScript types that the pages import.

import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import process from "node:process";
import { URL } from "node:url";
import { load } from "js-yaml";

/** Adds `required` to an object's schema, with every property that is not marked as optional. */
function withRequired(_, schema) {
  if (!schema?.properties) return schema;
  const names = Object.keys(schema.properties);
  return { ...schema, required: names.filter((name) => !schema.properties[name]["x-optional"]) };
}

const [format, file] = process.argv.slice(2);
const source = readFileSync(new URL("../src/api/schemas.yaml", import.meta.url), "utf8");
const json = JSON.stringify(load(source).schemas, withRequired);

mkdirSync(dirname(file), { recursive: true });
if (format === "cpp") {
  writeFileSync(file, `R"gpuward(${json})gpuward"`);
} else {
  const { default: openapiTypescript, astToString } = await import("openapi-typescript");
  const description = {
    openapi: "3.0.3",
    info: { title: "gpuward", version: "1" },
    components: { schemas: JSON.parse(json) },
  };
  const options = { rootTypes: true, rootTypesNoSchemaPrefix: true };
  writeFileSync(file, astToString(await openapiTypescript(description, options)));
}
