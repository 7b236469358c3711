// Preloaded with --require: Node then behaves as if the packages in KSEG_TEST_WITHOUT, a pattern, had no native code here.
const Module = require("node:module");

const missing = new RegExp(`^(${process.env.KSEG_TEST_WITHOUT})(/|$)`);
const { require: load } = Module.prototype;
Module.prototype.require = function (name) {
  return load.call(this, missing.test(name) ? "./not-built.node" : name);
};
