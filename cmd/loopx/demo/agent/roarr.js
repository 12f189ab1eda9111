// Roarr stays silent unless this is set before it loads.
process.env.ROARR_LOG = 'true';
const { ROARR, Roarr } = await import('roarr');

ROARR.write = (line) => (JSON.parse(line).context.logLevel < 50 ? process.stdout : process.stderr).write(line + '\n');

export const info = (command, message) => Roarr.info({ command }, message);
export const error = (command, message) => Roarr.error({ command }, message);
