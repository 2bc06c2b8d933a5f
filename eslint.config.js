import js from "@eslint/js";
import globals from "globals";

export default [
  { ignores: ["*", "!plugins/"] },
  {
    files: ["plugins/**/*.js"],
    languageOptions: { globals: globals.browser },
    rules: { ...js.configs.recommended.rules, eqeqeq: "error", "no-var": "error", "prefer-const": "error" },
  },
];
