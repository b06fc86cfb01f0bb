/** Set by the build. */
export const VERSION = process.env.TERRAPULSE_BUILD_VERSION ?? 'dev';
