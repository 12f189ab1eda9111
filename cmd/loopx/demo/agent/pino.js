import pino from 'pino';

const out = pino({ messageKey: 'message' }, process.stdout);
const err = pino({ messageKey: 'message' }, process.stderr);

export const info = (command, message) => out.info({ context: { command, logLevel: 30 } }, message);
export const error = (command, message) => err.error({ context: { command, logLevel: 50 } }, message);
