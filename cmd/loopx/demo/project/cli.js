import { error, info } from './log.js';

const command = process.argv[2] ?? 'status';

if (command === 'status') {
  info(command, 'completed');
} else {
  error(command, 'failed');
  process.exitCode = 1;
}
