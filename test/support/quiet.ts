const ignore = () => undefined;

export const quiet = { logger: { debug: ignore, info: ignore, warn: ignore, error: ignore }, telemetry: ignore };
