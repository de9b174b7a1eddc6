package tools

var tensorTools = []tool{bisectMismatch, inspectTensors, readTestcase}
