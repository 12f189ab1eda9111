import pino from 'pino';

const logger = pino({ messageKey: 'message' });

export const info = (command, message) => logger.info({ context: { command, logLevel: 30 } }, message);
export const error = (command, message) => logger.error({ context: { command, logLevel: 50 } }, message);
