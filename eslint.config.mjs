import js from "@eslint/js";
import { defineConfig, globalIgnores } from "eslint/config";
import globals from "globals";

export default defineConfig([
  globalIgnores(["*", "!src", "!tasks", "!flows", "!tests"]),
  {
    files: ["**/*.js"],
    extends: [js.configs.recommended],
    // A page on disk cannot load modules. So each script names what it takes from the others in a
    // `global` comment, and what only they use in an `exported` one.
    languageOptions: { sourceType: "script", globals: globals.browser },
    linterOptions: { reportUnusedDisableDirectives: "error" },
    rules: {
      eqeqeq: "error",
      "no-eval": "error",
      "no-implied-eval": "error",
      "no-new-func": "error",
      "no-restricted-properties": [
        "error",
        ...["innerHTML", "outerHTML", "insertAdjacentHTML"].map((property) => ({
          property,
          message: "Names come from users' files, and must stay text.",
        })),
      ],
      "no-var": "error",
      "prefer-const": "error",
    },
  },
]);
