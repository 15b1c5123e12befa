// What the simulator needs of the connector's source.
export { parseConfig } from "../../connector/src/config/load.ts";
export { readStream } from "../../connector/src/engine/read-stream.ts";
export { ConnectorError } from "../../connector/src/errors.ts";
export { createApiClient } from "../../connector/src/http/client.ts";
export { recordText } from "../../connector/src/records/render.ts";
