// Run from the top of the repository, as .ci/web does.

import js from "@eslint/js";
import globals from "globals";

const ONE_FORM = "src/dashboard/bundle.rs joins modules, and reads only named imports and exported declarations.";
const NO_MARKUP = "Build elements with h(), so that text never becomes markup.";

export default [
  js.configs.recommended,
  {
    languageOptions: { globals: globals.browser },
    rules: { eqeqeq: "error", "no-shadow": "error", "prefer-const": "error" },
  },
  { files: ["tests/web/**"], languageOptions: { globals: globals.node } },
  {
    files: ["src/dashboard/web/**"],
    rules: {
      "no-restricted-syntax": [
        "error",
        ...[
          "ImportDefaultSpecifier, ImportNamespaceSpecifier, ImportExpression, ImportDeclaration[specifiers.length=0]",
          "ExportSpecifier, ExportDefaultDeclaration, ExportAllDeclaration",
          "ExportNamedDeclaration > VariableDeclaration:matches([kind=let], [declarations.length>1])",
        ].map((selector) => ({ selector, message: ONE_FORM })),
        { selector: "Identifier[name=/^(innerHTML|outerHTML|insertAdjacentHTML|srcdoc)$/]", message: NO_MARKUP },
      ],
    },
  },
];
