// Under Node, a test sees the process's environment variables.
Module.preRun = [() => Object.assign(ENV, process.env)];
