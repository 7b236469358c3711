// Preloaded with --require: Node then behaves as if zstd-napi had not been built.
const Module = require("node:module");

const { require: load } = Module.prototype;
Module.prototype.require = function (name) {
  return load.call(this, name.startsWith("zstd-napi") ? "./not-built.node" : name);
};
